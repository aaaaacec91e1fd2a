// Copies an origin's local storage and IndexedDB to and from JSON. Runs in a world of its own.
{
  done(request) {
    return new Promise((resolve, reject) => {
      request.onsuccess = request.oncomplete = () => resolve(request.result);
      request.onerror = request.onabort = request.onblocked = () => reject(request.error);
    });
  },

  // What JSON has no form for becomes a list that begins with its kind. Throws for what cannot be copied.
  async pack(value, room) {
    const all = async values => {
      const packed = [];
      for (const inner of values) packed.push(await this.pack(inner, room));
      return packed;
    };
    const spend = size => { if ((room.left -= size) < 0) throw 'too large'; };
    const base64 = bytes => {
      spend(bytes.length * 4 / 3);
      return btoa(Array.from(bytes, byte => String.fromCharCode(byte)).join(''));
    };
    // This also ends a value that holds itself.
    spend(typeof value === 'string' ? value.length + 3 : 16);
    if (value === null || ['string', 'boolean'].includes(typeof value) || Number.isFinite(value)) return value;
    const kind = Object.prototype.toString.call(value).slice(8, -1);
    if (ArrayBuffer.isView(value)) return ['View', kind, base64(new Uint8Array(value.buffer, value.byteOffset, value.byteLength))];
    switch (kind) {
      case 'Undefined': return [kind];
      case 'Number': case 'BigInt': return [kind, String(value)];
      case 'Date': return [kind, String(value.getTime())];
      case 'RegExp': return [kind, value.source, value.flags];
      case 'Array': case 'Set': case 'Map': return [kind, await all(value)];
      case 'Object': return [kind, Object.keys(value), await all(Object.values(value))];
      case 'ArrayBuffer': return [kind, base64(new Uint8Array(value))];
      case 'Blob': case 'File':
        if (value.size > room.left) throw 'too large';
        return [kind, base64(new Uint8Array(await value.arrayBuffer())), value.type, value.name];
      case 'CryptoKey': {
        const { name, hash, namedCurve } = value.algorithm;
        return [kind, await crypto.subtle.exportKey('jwk', value), { name, hash, namedCurve }, value.usages];
      }
      default: throw 'unknown kind';
    }
  },

  async unpack(packed) {
    if (!Array.isArray(packed)) return packed;
    const [kind, first, second, third] = packed;
    const all = values => Promise.all(values.map(inner => this.unpack(inner)));
    const bytes = base64 => Uint8Array.from(atob(base64), letter => letter.charCodeAt(0)).buffer;
    switch (kind) {
      case 'Undefined': return undefined;
      case 'Number': return Number(first);
      case 'BigInt': return BigInt(first);
      case 'Date': return new Date(Number(first));
      case 'RegExp': return new RegExp(first, second);
      case 'Array': return all(first);
      case 'Set': return new Set(await all(first));
      case 'Map': return new Map(await all(first));
      case 'Object': return Object.fromEntries((await all(second)).map((value, at) => [first[at], value]));
      case 'ArrayBuffer': return bytes(first);
      case 'View': return new globalThis[first](bytes(second));
      case 'Blob': return new Blob([bytes(first)], { type: second });
      case 'File': return new File([bytes(first)], third, { type: second });
      case 'CryptoKey': return crypto.subtle.importKey('jwk', first, second, true, third);
    }
  },

  // A database is copied whole or not at all: its site would take a part of one for the whole.
  async read(maxChars, maxRecords) {
    const local = Object.keys(localStorage).sort().map(key => JSON.stringify([key, localStorage.getItem(key)]));
    const databases = [];
    for (const { name } of await indexedDB.databases()) {
      // Finding that out is costly, so it is done once for each page.
      if ((globalThis.leftOut ??= new Set()).has(name)) continue;
      const room = { left: maxChars };
      try {
        const { schema, rows } = await this.readDatabase(name, maxRecords);
        if (!rows) throw 'too large';
        const records = [];
        for (const row of rows) records.push(JSON.stringify(await this.pack(row, room)));
        databases.push({ schema, records });
        maxChars = room.left;
      } catch {
        globalThis.leftOut.add(name);
      }
    }
    return JSON.stringify({ contents: { local, databases }, leftOut: globalThis.leftOut?.size ?? 0 });
  },

  async readDatabase(name, maxRecords) {
    const opening = indexedDB.open(name);
    // It has been deleted meanwhile, and must not come back empty.
    opening.onupgradeneeded = () => opening.transaction.abort();
    // It waits for ever behind an upgrade that the site's own connection blocks.
    const opened = this.done(opening);
    const database = await Promise.race([opened, new Promise(resolve => setTimeout(resolve, 3000))]);
    if (!database) {
      opened.then(late => late.close(), () => {});
      throw 'blocked';
    }
    try {
      const names = [...database.objectStoreNames];
      const transaction = names.length && database.transaction(names);
      const stores = names.map(name => transaction.objectStore(name));
      const describe = store => ({
        name: store.name,
        keyPath: store.keyPath,
        autoIncrement: store.autoIncrement,
        indexes: [...store.indexNames].map(name => store.index(name))
          .map(({ name, keyPath, unique, multiEntry }) => ({ name, keyPath, unique, multiEntry })),
      });
      const schema = { name, version: database.version, stores: stores.map(describe) };
      const counts = await Promise.all(stores.map(store => this.done(store.count())));
      if (counts.reduce((sum, count) => sum + count, 0) > maxRecords) return { schema };
      const rows = await Promise.all(stores.map(async store => {
        const [keys, values] = await Promise.all([store.getAllKeys(), store.getAll()].map(this.done));
        return keys.map((key, at) => [store.name, key, values[at]]);
      }));
      return { schema, rows: rows.flat() };
    } finally {
      database.close();
    }
  },

  // What the site has stored meanwhile is newer, and stays.
  async write({ local, databases }) {
    for (const [key, value] of local.map(item => JSON.parse(item))) {
      if (localStorage.getItem(key) === null) localStorage.setItem(key, value);
    }
    const present = (await indexedDB.databases()).map(({ name }) => name);
    const absent = databases.filter(({ schema }) => !present.includes(schema.name));
    const outcomes = await Promise.allSettled(absent.map(database => this.writeDatabase(database)));
    return outcomes.every(({ status }) => status === 'fulfilled') ? 'whole' : 'in part';
  },

  async writeDatabase({ schema, records }) {
    const rows = await Promise.all(records.map(record => this.unpack(JSON.parse(record))));
    const opening = indexedDB.open(schema.name, schema.version);
    opening.onupgradeneeded = () => {
      for (const { name, indexes, ...options } of schema.stores) {
        const store = opening.result.createObjectStore(name, options);
        for (const { name, keyPath, ...options } of indexes) store.createIndex(name, keyPath, options);
      }
      for (const [name, key, value] of rows) {
        const store = opening.transaction.objectStore(name);
        store.keyPath === null ? store.put(value, key) : store.put(value);
      }
    };
    (await this.done(opening)).close();
  },
}
