// A JupyterLab extension, in the container form that its loader expects, that runs one new notebook once.
(() => {
  async function runWhenShown(app) {
    await app.restored;
    const run = async () => {
      const panel = app.shell.currentWidget;
      if (panel?.context?.path !== NOTEBOOK_NAME) return;
      app.shell.currentChanged.disconnect(run);
      await Promise.all([panel.context.ready, panel.sessionContext.ready]);
      const hasRun = panel.content.widgets.some((cell) => cell.model.executionCount);
      if (hasRun || app.shell.currentWidget !== panel) return;
      app.shell.collapseLeft(); // on a laptop, the file browser takes the room of a view's details
      // The notebook has one cell. "Run all" would scroll to its end, and the answer off the screen.
      panel.content.activeCellIndex = 0;
      await app.commands.execute("notebook:run-cell");
    };
    app.shell.currentChanged.connect(run);
    run();
  }

  const plugin = { id: "profwidgets-autorun:plugin", autoStart: true, activate: (app) => void runWhenShown(app) };
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["profwidgets-autorun"] = { init() {}, get: async () => () => ({ __esModule: true, default: plugin }) };
})();
