// Asks the kernel how its work goes. A new turn puts the question off, so nothing starts while a slider is dragged.

const PAUSE_MS = 200;

function initialize({ model }) {
  let timer;
  function wind() {
    clearTimeout(timer);
    if (model.get("turn")) timer = setTimeout(() => model.send("tick"), PAUSE_MS);
  }
  model.on("change:turn", wind);
  wind();
  return () => {
    clearTimeout(timer);
    model.off("change:turn", wind);
  };
}

export default { initialize, render() {} };
