// Runs in every page before its own scripts. It steadies the page, and finds things as a person
// does: by visible text, label or accessible name.
(() => {
  // The same tree must give the same picture.
  let seed = 1;
  Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const still = new CSSStyleSheet();
  still.replaceSync(`*, *::before, *::after {
    animation-duration: 0s !important; animation-delay: 0s !important;
    transition-duration: 0s !important; transition-delay: 0s !important;
    caret-color: transparent !important; scroll-behavior: auto !important; }`);
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, still];

  let changedAt = performance.now();
  new MutationObserver(() => (changedAt = performance.now()))
    .observe(document, { subtree: true, childList: true, characterData: true });

  // A page that is about to hide its progress bar looks still, and is not.
  const LONGEST_AWAITED_TIMER = 3000;
  const timers = new Set();
  const [startTimer, stopTimer] = [window.setTimeout, window.clearTimeout];
  window.setTimeout = (action, delay = 0, ...rest) => {
    const id = startTimer(action, delay, ...rest);
    if (delay <= LONGEST_AWAITED_TIMER) {
      timers.add(id);
      startTimer(() => timers.delete(id), delay);
    }
    return id;
  };
  window.clearTimeout = (id) => {
    timers.delete(id);
    stopTimer(id);
  };

  const CONTROLS = 'a, button, input, select, textarea, summary, label, [role], [onclick], [tabindex]';
  const FIELDS = 'input, textarea, select, [contenteditable]:not([contenteditable=false])';
  const PICTURES = 'img, svg, canvas, video, iframe, object, input, select, textarea, button';
  const plain = (text) =>
    (text ?? '').replace(/[‘’]/g, "'").replace(/\s+/g, ' ').trim().toLowerCase();

  function* elements(root = document.body ?? document) {
    if (root.nodeType === Node.ELEMENT_NODE) yield root;
    for (const element of root.querySelectorAll('*')) {
      yield element;
      if (element.shadowRoot) yield* elements(element.shadowRoot);
    }
  }

  function isLaidOut(element) {
    const box = element.getBoundingClientRect();
    const hasSize = box.width > 1 && box.height > 1;
    return hasSize && element.checkVisibility({ visibilityProperty: true });
  }

  function isOnScreen(element) {
    const box = element.getBoundingClientRect();
    const isInside = box.right > 0 && box.left < innerWidth && box.bottom > 0 && box.top < innerHeight;
    return isInside && element.checkVisibility({ opacityProperty: true });
  }

  function namesOf(element) {
    const ids = element.getAttribute('aria-labelledby')?.split(' ') ?? [];
    const labels = [...(element.labels ?? []), ...ids.map((id) => document.getElementById(id))];
    const attributes = ['aria-label', 'alt', 'title', 'placeholder'];
    const isTyped = element.matches('input:not([type=password], [type=checkbox], [type=radio]), textarea');
    const text = element.matches('select') ? element.selectedOptions[0]?.label : element.innerText;
    return [
      text ?? element.textContent,
      isTyped ? element.value : '',
      ...labels.map((label) => label?.textContent),
      ...attributes.map((name) => element.getAttribute(name)),
    ].map(plain);
  }

  // The innermost elements that bear the text: first those that are called just that.
  function bearing(text, selector = '*') {
    const wanted = plain(text);
    const fits = (element) => namesOf(element).some((name) => name.includes(wanted));
    const all = [...elements()].filter((one) => one.matches(selector) && isLaidOut(one) && fits(one));
    const around = new Set(all.map((one) => one.parentElement));
    const isExact = (element) => namesOf(element).includes(wanted);
    return all.filter((one) => !around.has(one)).sort((one, other) => isExact(other) - isExact(one));
  }

  // Some things fade in only once they are scrolled to.
  function firstOnScreen(candidates) {
    return candidates.slice(0, 20).find((element) => {
      if (!isOnScreen(element)) element.scrollIntoView({ block: 'center' });
      return isOnScreen(element);
    });
  }

  function pointOn(element) {
    element.scrollIntoView({ block: 'center' });
    const box = element.getClientRects()[0] ?? element.getBoundingClientRect();
    const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
    const top = element.getRootNode().elementFromPoint(x, y);
    const control = element.closest(CONTROLS) ?? element;
    const isReached = top && (control.contains(top) || top.contains(control) || top.closest('label'));
    return isReached && !control.disabled ? { x, y } : null;
  }

  const clips = (element) => element && /hidden|clip/.test(getComputedStyle(element).overflowX);

  // A page that clips may keep a drawer or an ornament beyond its edge. Only text in the normal
  // flow counts as cut off, and not within a box that scrolls or clips by itself.
  const isCutOff = (element) => {
    if (element.getBoundingClientRect().right <= innerWidth + 1) return false;
    if (!isLaidOut(element) || !(element.innerText ?? '').trim()) return false;
    for (let one = element; one && one !== document.body; one = one.parentElement) {
      const { position, transform, translate, overflowX } = getComputedStyle(one);
      const isMoved = /absolute|fixed/.test(position) || transform !== 'none' || translate !== 'none';
      if (isMoved || overflowX !== 'visible') return false;
    }
    return true;
  };

  window.__ralphloop = {
    see: (text) => Boolean(firstOnScreen(bearing(text))),
    not: (text) => !firstOnScreen(bearing(text)),

    // Where to click. A control comes before a heading with the same words.
    click(text) {
      const all = bearing(text);
      const controls = all.filter((element) => element.closest(CONTROLS));
      for (const element of (controls.length ? controls : all).slice(0, 20)) {
        const point = pointOn(element);
        if (point) return point;
      }
      return null;
    },

    // Says whether the text is still to be typed, or has been chosen.
    fill(name, text) {
      const beside = bearing(name).map((label) => label.parentElement?.querySelector(FIELDS));
      const field = firstOnScreen([...bearing(name, FIELDS), ...beside.filter(Boolean)]);
      if (!field || field.disabled || field.readOnly) return null;
      field.focus();
      if (!field.matches('select, [type^=date], [type=time], [type=month], [type=color], [type=range]')) {
        if (field.select) field.select();
        else getSelection().selectAllChildren(field);
        return 'type';
      }

      const isChosen = (option) => [option.label, option.value].map(plain).includes(plain(text));
      const value = field.options ? [...field.options].find(isChosen)?.value : text;
      if (value === undefined) return null;
      // React watches the element's own setter, so it would take the change for its own.
      Object.getOwnPropertyDescriptor(Object.getPrototypeOf(field), 'value').set.call(field, value);
      for (const type of ['input', 'change']) field.dispatchEvent(new Event(type, { bubbles: true }));
      return 'chosen';
    },

    isQuiet: (milliseconds) =>
      document.fonts.status === 'loaded' && performance.now() - changedAt > milliseconds,

    hasTimers: () => timers.size > 0,

    measure: () => ({
      path: location.pathname,
      height: document.documentElement.scrollHeight,
      isTooWide: [document.documentElement, document.body].some(clips)
        ? [...elements()].some(isCutOff)
        : document.documentElement.scrollWidth > innerWidth + 1,
      isBlank: ![...elements()].some(
        (one) => isLaidOut(one) && (one.matches(PICTURES) || (one.innerText ?? '').trim()),
      ),
    }),
  };
})();
