// Goes before a script, on one line, and logs the path of each part of args that
// the script reads and does not find. Every statement ends in a semicolon.
{
  const report = log;
  /** @type {(value: any, path: string[]) => any} */
  const watch = (value, path) => (typeof value !== 'object' || value === null ? value : new Proxy(value, {
    get(target, key) {
      if (typeof key === 'symbol' || key === 'then' || key === 'toJSON') return target[key];
      if (!(key in target)) report('\0' + JSON.stringify([...path, key]));
      return Object.hasOwn(target, key) ? watch(target[key], [...path, key]) : target[key];
    },
  }));
  Object.assign(globalThis, { args: watch(args, []) });
}
