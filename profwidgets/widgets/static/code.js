const CONFIRMATION_MS = 1500;

function render({ model, el }) {
  const code = Object.assign(document.createElement("pre"), { className: "pw-code" });
  const copy = Object.assign(document.createElement("button"), { className: "jupyter-button pw-copy", textContent: "Copy" });
  copy.onclick = async () => {
    // A server that is reached over plain http has no clipboard API.
    if (navigator.clipboard) await navigator.clipboard.writeText(code.textContent);
    else {
      getSelection().selectAllChildren(code);
      document.execCommand("copy");
    }
    copy.textContent = "Copied";
    setTimeout(() => (copy.textContent = "Copy"), CONFIRMATION_MS);
  };
  const draw = () => (code.textContent = model.get("text"));
  el.append(copy, code);
  model.on("change:text", draw);
  draw();
  return () => model.off("change:text", draw);
}

export default { render };
