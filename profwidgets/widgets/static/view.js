// The second click of a double-click would keep, split or undo once more. Buttons that step onwards do repeat.
function dropSecondClick(event) {
  if (event.detail > 1 && event.target.closest?.(".pw-view .pw-once")) event.stopPropagation();
}

function render() {
  document.addEventListener("click", dropSecondClick, true);
  return () => document.removeEventListener("click", dropSecondClick, true);
}

// Each view on the page evaluates this file anew, and so has a listener of its own to remove.
export default { render };
