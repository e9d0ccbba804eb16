const PIECE_BYTES = 2 << 20; // well below the 10 MB at which Jupyter drops a message

function render({ model, el }) {
  const picker = Object.assign(document.createElement("input"), { type: "file", multiple: true, hidden: true });
  const button = Object.assign(document.createElement("button"), { className: "jupyter-button", textContent: "Upload…" });
  button.onclick = () => picker.click();
  el.append(button, picker);

  // Each piece waits for the kernel's answer, so that a large file never piles up in between.
  const ask = (message, buffers) =>
    new Promise((resolve, reject) => {
      const answered = ({ error }) => (model.off("msg:custom", answered), error ? reject(new Error(error)) : resolve());
      model.on("msg:custom", answered);
      model.send(message, undefined, buffers);
    });

  async function upload(files) {
    const total = files.reduce((sum, file) => sum + file.size, 0);
    let sent = 0;
    await ask({ action: "start", names: files.map((file) => file.name) });
    for (const file of files) {
      for (let start = 0; start === 0 || start < file.size; start += PIECE_BYTES) {
        const piece = await file.slice(start, start + PIECE_BYTES).arrayBuffer();
        sent += piece.byteLength;
        await ask({ action: "piece", name: file.name }, [piece]);
        button.textContent = `${Math.floor((100 * sent) / Math.max(total, 1))}%`;
      }
    }
    await ask({ action: "done" });
  }

  picker.onchange = async () => {
    if (!picker.files.length) return;
    button.disabled = true;
    const fail = (error) => (model.send({ action: "abandon" }), `Failed: ${error.message}`);
    button.textContent = await upload([...picker.files]).then(() => "Upload…", fail);
    button.disabled = false;
    picker.value = "";
  };
}

// A reload ends an upload without a word, and Open would wait for it for ever.
function initialize({ model }) {
  model.send({ action: "abandon" });
}

export default { initialize, render };
