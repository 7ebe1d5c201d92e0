// One gesture is one action. By the second click of a double click, the first may have put another
// control under the pointer. So repeats are dropped for the whole document, and not by each
// control.

const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 10;
/** A person who sees no change yet clicks again within this, on what may be another button by then. */
const IMPATIENCE_MS = 2000;

export function ignoreRepeatedGestures() {
  let last;
  // A touch screen does not count its taps in `detail`, so time and place are compared too.
  const repeats = (click, control) => {
    const isAnotherButton = control.matches("button") && !control.contains(last?.target);
    if (control.hasAttribute("data-adds") && !isAnotherButton) return false;
    const distance = Math.hypot(click.clientX - last?.clientX, click.clientY - last?.clientY);
    const isSoon =
      click.timeStamp - last?.timeStamp < (isAnotherButton ? IMPATIENCE_MS : DOUBLE_CLICK_MS);
    return click.detail > 1 || (isSoon && distance < DOUBLE_CLICK_PIXELS);
  };
  const onclick = (click) => {
    // Firefox gives Enter on a link a `detail` of 1.
    const isByKeyboard = click.detail === 0 || click.pointerId === -1;
    const control = click.target.closest("button, a");
    if (isByKeyboard || !control) return;
    if (repeats(click, control)) drop(click);
    else last = click;
  };
  const onkeydown = (press) => {
    if (press.repeat && press.key === "Enter" && !press.target.matches("textarea")) drop(press);
  };
  addEventListener("click", onclick, { capture: true });
  addEventListener("keydown", onkeydown, { capture: true });
}

function drop(event) {
  event.preventDefault();
  event.stopPropagation();
}

const busy = new WeakSet();

/** A handler that does nothing while its last `work` for the same element is still going on. */
export function oneAtATime(work) {
  return async (event) => {
    const element = event.currentTarget;
    event.preventDefault();
    if (busy.has(element)) return;
    busy.add(element);
    await work().finally(() => busy.delete(element));
  };
}
