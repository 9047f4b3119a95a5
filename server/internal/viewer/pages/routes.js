// The page's addresses. They are in the fragment, so the viewer works under any path.

/**
 * @typedef {object} Route
 * @property {string} runId '' for the list of runs
 * @property {string} tab of a run; 'calls' for one call, and '' for whichever suits the run
 * @property {number} number a call's seq or a line of the script, or 0
 * @property {string} part of a call
 * @property {URLSearchParams} query the list's filters
 */

/** @returns {Route} */
export function currentRoute() {
  const [path, ...query] = location.hash.split('?')
  const [, root, id = '', tab = '', number = '', part = ''] = path.split('/')
  return {
    runId: root === 'runs' ? decode(id) : '',
    tab,
    number: /^\d{1,9}$/.test(number) ? Number(number) : 0,
    part,
    query: new URLSearchParams(query.join('?')),
  }
}

/** @param {string} id */
function decode(id) {
  try {
    return decodeURIComponent(id)
  } catch {
    return id // which the server will not find
  }
}

/**
 * @param {string} id
 * @param {(string | number)[]} rest
 */
export const runHref = (id, ...rest) => ['#/runs', encodeURIComponent(id), ...rest].join('/')

/** @param {Record<string, string>} filters */
export function listHref(filters) {
  const query = String(new URLSearchParams(Object.entries(filters).filter(([, value]) => value)))
  return query ? `#/?${query}` : '#/'
}
