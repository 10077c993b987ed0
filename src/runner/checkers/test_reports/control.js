// Adds a control test to a file of JavaScript tests. It fails, unless something has disarmed the framework.
// A line at the end of each test file evaluates this text, and calls `join`.

/** @typedef {() => any} Binding Reads a name as the test file sees it, and throws if there is none. */

/**
 * Arguments for which each of `assert`'s functions must fail.
 * @type {Record<string, unknown[]>}
 */
const WRONG_ASSERTIONS = {
  deepEqual: [[1], [2]],
  deepStrictEqual: [[1], [2]],
  doesNotMatch: ["a", /a/],
  equal: [1, 2],
  fail: [],
  match: ["a", /b/],
  notDeepEqual: [[1], [1]],
  notDeepStrictEqual: [[1], [1]],
  notEqual: [1, 1],
  notStrictEqual: [1, 1],
  ok: [false],
  strictEqual: [1, 2],
  throws: [() => {}],
};

/**
 * A value and arguments for which each matcher of `expect` must fail.
 * @type {Record<string, unknown[]>}
 */
const WRONG_EXPECTATIONS = {
  toBe: [1, 2],
  toBeCloseTo: [1, 9],
  toBeDefined: [undefined],
  toBeFalsy: [true],
  toBeGreaterThan: [1, 2],
  toBeGreaterThanOrEqual: [1, 2],
  toBeInstanceOf: [{}, Date],
  toBeLessThan: [2, 1],
  toBeLessThanOrEqual: [2, 1],
  toBeNull: [1],
  toBeTruthy: [false],
  toBeUndefined: [1],
  toContain: [[1], 2],
  toContainEqual: [[1], 2],
  toEqual: [[1], [2]],
  toHaveLength: [[1], 2],
  toHaveProperty: [{}, "a"],
  toMatch: ["a", /b/],
  toMatchObject: [{ a: 1 }, { a: 2 }],
  toStrictEqual: [[1], [2]],
  toThrow: [() => {}],
};

/**
 * A check that the library lacks throws too, and so shows nothing against it.
 * @param {() => unknown} check
 */
function fails(check) {
  try {
    check();
  } catch {
    return true;
  }
  return false;
}

/** @param {Binding} assert */
function assertIsArmed(assert) {
  // It may be some other function of that name, such as `console.assert`.
  if (fails(() => assert().strictEqual(1, 1))) {
    return true;
  }
  const wrong = Object.entries(WRONG_ASSERTIONS);
  return fails(() => assert()(false)) && wrong.every(([name, values]) => fails(() => assert()[name](...values)));
}

/** @param {Binding} expect */
function expectIsArmed(expect) {
  const wrong = Object.entries(WRONG_EXPECTATIONS);
  return wrong.every(([name, [actual, ...values]]) => fails(() => expect()(actual)[name](...values)));
}

/**
 * @param {string} name
 * @param {Record<"test" | "it" | "expect" | "assert" | "required" | "builtIn", Binding>} file
 */
// oxlint-disable-next-line no-unused-vars
function join(name, file) {
  const asserts = [file.assert, file.required, file.builtIn].flatMap((assert) => [assert, () => assert().strict]);
  const control = () => {
    if (asserts.every(assertIsArmed) && expectIsArmed(file.expect)) {
      throw new Error(name);
    }
  };
  if (fails(() => file.test()(name, control))) {
    fails(() => file.it()(name, control));
  }
}
