// Runs in a world of its own, where the page's scripts cannot replace what it calls.
// Each helper takes an element first. What it throws is for the model; after a line break comes the page's own text.
{
  // The element to click: this one, or the label that stands in for a hidden control.
  aim(element) {
    if (element.matches(':disabled') || element.ariaDisabled === 'true') throw 'It is disabled.';
    let cover;
    for (const target of [element, ...(element.labels ?? [])]) {
      target.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' });
      const box = [...target.getClientRects()].find(box => box.width > 1 && box.height > 1);
      const hit = box && target.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
      if (!hit) continue;
      const own = target.contains(hit) || hit.closest('label')?.control === element;
      // Widgets often lay a sibling or a wrapper over their real input.
      const dressed = target.localName === 'input' && hit !== document.body && target.parentNode !== document.body
        && (hit.contains(target) || target.parentNode === hit.parentNode) && hit.offsetHeight < 100;
      if (own || dressed) return target;
      cover = hit;
    }
    throw cover ? `Something covers it; close that first.\n${cover.innerText || cover.localName}` : 'It is not visible.';
  },

  // Selects a field's content for typing over. Returns false if the value was set directly, as pickers take no keys.
  edit(element, text) {
    if (element.disabled || element.readOnly) throw 'It cannot be edited.';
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
    element.scrollIntoView({ block: 'center', behavior: 'instant' });
  },

  changed(element) {
    for (const type of ['input', 'change']) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  },

  // Returns false for anything but a native list.
  choose(element, values) {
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

  // Resolves once the document has been still for a moment. Some pages never are.
  still(_, quiet, most) {
    return new Promise(resolve => {
      const done = () => { observer.disconnect(); resolve(); };
      let timer = setTimeout(done, quiet);
      const observer = new MutationObserver(() => { clearTimeout(timer); timer = setTimeout(done, quiet); });
      observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
      setTimeout(done, most);
    });
  },
}
