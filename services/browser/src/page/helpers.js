// Runs in a world of its own, where the page's scripts cannot replace what it calls.
// Each helper takes an element first. What it throws is for the model; after a line break comes the page's own text.
{
  // The element to click: this one, or the label that stands in for a hidden control.
  aim(element) {
    if (element.matches(':disabled') || element.control?.disabled || element.ariaDisabled === 'true') throw 'It is disabled.';
    this.showFrame(element);
    const targets = [element, ...(element.labels ?? [])];
    const reaches = target => this.spot(target);
    // Scrolling closes menus and takes the mouse off them, so it comes second.
    const found = targets.find(reaches) ?? targets.find(target => (this.reveal(target), reaches(target)));
    if (found) return found;
    const cover = targets.flatMap(target => this.points(target)).find(({ hit }) => hit)?.hit;
    throw cover ? `Something covers it; close that first.\n${cover.innerText || cover.localName}` : 'It is not visible.';
  },

  // Places to try, the best first, each with what a click there would hit. Its own text is where no child is.
  points(target) {
    const texts = [...target.childNodes].filter(node => node.nodeType === 3 && node.data.trim()).slice(0, 5);
    const boxes = texts.flatMap(text => {
      const range = new Range();
      range.selectNode(text);
      return [...range.getClientRects()].slice(0, 3);
    });
    boxes.push(...[...target.getClientRects()].slice(0, 3));
    const large = boxes.filter(box => box.width > 1 && box.height > 1);
    return [[0.5, 0.5], [0.05, 0.5], [0.95, 0.5], [0.5, 0.1], [0.5, 0.9]].flatMap(([across, down]) => large.map(box => {
      const [x, y] = [box.x + box.width * across, box.y + box.height * down];
      return { x, y, hit: target.getRootNode().elementFromPoint(x, y) };
    }));
  },

  // Where a click reaches it, in parts of its width and height.
  spot(target) {
    const reaching = this.points(target).filter(({ hit }) => {
      if (!hit) return false;
      // Widgets often lay a sibling or a wrapper over their real input.
      const dressed = target.localName === 'input' && hit !== document.body && target.parentNode !== document.body
        && (hit.contains(target) || target.parentNode === hit.parentNode) && hit.offsetHeight < 100
        && !hit.closest('label')?.control && !hit.matches('input') && !this.hasDrawnLabel(target);
      return target.contains(hit) || hit.closest('label')?.control === target || dressed;
    });
    // A link in a label, or the cross of a tag in a list, does something else.
    const isOther = ({ hit }) => {
      const inner = hit.closest('a[href], button, [class*=remove], [class*=clear]:not([class*=clearfix]), [class*=close]');
      return inner && inner !== target && target.contains(inner);
    };
    const point = reaching.find(point => !isOther(point)) ?? reaching[0];
    const box = target.getBoundingClientRect();
    return point ? [(point.x - box.x) / (box.width || 1), (point.y - box.y) / (box.height || 1)] : null;
  },

  // A click on a box's label is sure to reach the box. One on whatever lies over the box is not.
  hasDrawnLabel(input) {
    return ['checkbox', 'radio'].includes(input.type) && [...input.labels].some(label => label.offsetWidth > 1);
  },

  // A frame may be out of the window while the element is in the frame's view.
  showFrame(element) {
    if (self !== top) element.scrollIntoView({ block: 'nearest', inline: 'nearest', behavior: 'instant' });
  },

  window() {
    return { left: scrollX, top: scrollY, width: innerWidth };
  },

  // What is at a point of the window: its tag, and a name that is not drawn. Drawn text may be part of a secret.
  under(_, x, y) {
    let hit = document.elementFromPoint(x, y);
    for (let inner; (inner = hit?.shadowRoot?.elementFromPoint(x, y)) && inner !== hit;) hit = inner;
    const named = hit?.closest('a, button, label, [aria-label], [title]') ?? hit;
    return [named?.localName ?? '', named?.ariaLabel || named?.title || named?.alt || ''];
  },

  // Selects a field's content for typing over. Returns false if the value was set directly, as pickers take no keys.
  edit(element, text) {
    if (element.disabled || element.readOnly) throw 'It cannot be edited. If it opens a picker, click it.';
    element.scrollIntoView({ block: 'center', behavior: 'instant' });
    element.focus();
    if (['date', 'time', 'month', 'week', 'datetime-local', 'color', 'range'].includes(element.type)) {
      element.value = text;
      if (text && !element.value) throw 'Write a date as 2027-01-31 and a time as 18:30.';
      this.changed(element);
      return false;
    }
    if (!element.matches(':read-write')) throw 'It is not a text field.';
    if (element.getRootNode().activeElement !== element && !element.isContentEditable) throw 'It takes no focus.';
    element.select ? element.select() : getSelection().selectAllChildren(element);
    return true;
  },

  focus(element) {
    element.focus();
  },

  reveal(element) {
    element.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' });
  },

  changed(element) {
    for (const type of ['input', 'change']) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  },

  // Returns false for anything but a native list.
  choose(element, values) {
    const acts = 'button, a[href], [role=button], [role=link], input[type=submit], input[type=button], input[type=image]';
    const opens = '[aria-haspopup], [aria-expanded], [role=combobox], [data-toggle], [data-bs-toggle]';
    if (element.matches(acts) && !element.matches(opens)) throw 'It is no list. If it opens one, click it, and then an option.';
    if (element.localName !== 'select') return false;
    if (element.disabled) throw 'It is disabled.';
    if (values.length > 1 && !element.multiple) throw 'It takes one value.';
    const plain = text => text.replace(/\s+/g, ' ').trim().toLowerCase();
    const options = [...element.options].filter(option => !option.disabled);
    const chosen = values.map(value =>
      options.find(option => plain(option.label) === plain(value)) ?? options.find(option => option.value === value));
    if (chosen.includes(undefined)) throw `It has no such option. It has:\n${options.map(o => o.label).join(' | ')}`;
    for (const option of element.options) option.selected = chosen.includes(option);
    this.changed(element);
    return true;
  },

  takesFiles(element) {
    return element.type === 'file';
  },

  describe(element) {
    const box = element.getBoundingClientRect();
    return {
      origin: self.origin,
      form: [...document.querySelectorAll('form')].indexOf(element.form),
      type: element.localName === 'input' ? element.type : '',
      autocomplete: element.getAttribute('autocomplete') ?? '',
      hints: ['name', 'id', 'placeholder'].map(name => element.getAttribute(name) ?? '').join(' '),
      maxLength: element.maxLength > 0 ? element.maxLength : null,
      // A field that nobody can see is a trap, for robots or for password managers.
      visible: element.checkVisibility({ opacityProperty: true, visibilityProperty: true })
        && box.width > 4 && box.height > 4 && box.right + scrollX > 0 && box.bottom + scrollY > 0,
      editable: !element.disabled && !element.readOnly,
      value: element.value ?? '',
    };
  },

  origin() {
    return self.origin;
  },

  // The origin is checked in the same step as the value goes in, so no navigation can come between them.
  fill(element, origin, value) {
    if (self.origin !== origin) throw 'The frame has moved to another site, so nothing was filled.';
    this.edit(element, '');
    if (!document.execCommand('insertText', false, value)) element.value = value;
    this.changed(element);
  },

  // An animation changes nothing that the page's scripts watch, and ends by itself if nobody unmasks.
  mask(element) {
    const veil = { filter: 'contrast(0) blur(6px)', backgroundColor: 'gray', color: 'gray', textShadow: 'none' };
    while (getComputedStyle(element).display === 'contents') element = element.parentElement ?? element.getRootNode().host;
    (globalThis.masks ??= []).push(element.animate([veil, veil], 120000));
  },

  unmask() {
    globalThis.masks?.splice(0).forEach(mask => mask.cancel());
  },

  // Resolves once the document has been still for a moment, and nothing slides or fades. Some pages never are.
  still(_, quiet, most) {
    return new Promise(resolve => {
      let timer;
      const done = () => { observer.disconnect(); clearTimeout(timer); resolve(); };
      const ends = animation => animation.playState === 'running' && animation.effect.getComputedTiming().endTime <= most;
      const wait = () => {
        clearTimeout(timer);
        timer = setTimeout(() => document.getAnimations().some(ends) ? wait() : done(), quiet);
      };
      const observer = new MutationObserver(wait);
      observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
      wait();
      setTimeout(done, most);
    });
  },
}
