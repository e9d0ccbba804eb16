// What a whole view does in the page, beyond its parts.

function render({ model, el }) {
  let isInUse = false;

  function onClick(event) {
    isInUse = el.closest(".pw-view")?.contains(event.target);
    // The second click of a double-click would keep, split or undo once more. Buttons that step onwards do repeat.
    if (event.detail > 1 && event.target.closest?.(".pw-view .pw-once")) event.stopPropagation();
  }

  // A button far down one tab can open another, whose top would be off the screen. Code in another cell never scrolls.
  function showTabs() {
    if (isInUse) el.closest(".pw-view")?.querySelector(".pw-tab-bar")?.scrollIntoView({ block: "nearest" });
  }

  document.addEventListener("click", onClick, true);
  model.on("msg:custom", showTabs);
  return () => {
    document.removeEventListener("click", onClick, true);
    model.off("msg:custom", showTabs);
  };
}

export default { render };
