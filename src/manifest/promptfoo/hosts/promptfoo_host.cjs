// Runs a promptfoo `javascript` assertion as a trialrun oracle program.
// The arguments are its settings as JSON, and then its code or the path of its file.
'use strict';

const [written, source] = process.argv.slice(-2);
/** @type {{answer: string, function?: string, negated?: boolean, parsed?: boolean, threshold?: number, transforms?: string[], config?: unknown}} */
const settings = JSON.parse(written);

/** The code needs something that is not here. That is a fault, and not the answer's failure. */
class Unavailable extends Error {}

/**
 * One line is an expression, which declarations may come before. Several lines are a function's body.
 * @param {string} code
 * @returns {Function}
 */
function compile(code) {
  code = code.trimEnd();
  if (code.includes('\n')) return new Function('output', 'context', code);
  code = code.trim().replace(/;+$/, '');
  const starts = /^(const|let|var)\s/.test(code) ? [...code.matchAll(/;/g)].map((found) => found.index + 1) : [];
  for (const start of starts.reverse()) {
    try {
      return new Function('output', 'context', `${code.slice(0, start)} return ${code.slice(start)}`);
    } catch {
      // That semicolon does not end a statement.
    }
  }
  return new Function('output', 'context', `return ${code}`);
}

/** @returns {Promise<Function>} */
async function load() {
  if (settings.function === undefined) return compile(source);
  const exported = await import(require('node:url').pathToFileURL(source).href);
  const name = settings.function || 'default';
  const found = exported.default?.[name] ?? exported[name];
  if (typeof found !== 'function') throw new Unavailable(`${source} exports no function ${name}`);
  return found;
}

/**
 * @param {any} result
 * @returns {{pass: boolean, score?: number, reason?: string}}
 */
function verdict(result) {
  if (typeof result === 'boolean') return { pass: result };
  if (Number.isFinite(result)) {
    return { pass: settings.threshold === undefined ? result > 0 : result >= settings.threshold, score: result };
  }
  if (typeof result?.pass === 'boolean') return { pass: result.pass, score: result.score, reason: result.reason };
  throw new Error(`the code gave ${JSON.stringify(result)}, and not a boolean, a number or a result`);
}

/**
 * @param {any} evidence
 * @returns {object}
 */
function contextOf(evidence) {
  const context = { vars: evidence.data?.vars ?? evidence.input, config: settings.config };
  for (const name of ['prompt', 'test', 'logProbs', 'provider', 'providerResponse', 'trace', 'metadata']) {
    Object.defineProperty(context, name, {
      get() {
        throw new Unavailable(`trialrun has no context.${name}`);
      },
    });
  }
  return context;
}

/** @returns {Promise<object>} */
async function grade() {
  const evidence = JSON.parse(require('node:fs').readFileSync(0, 'utf8'));
  const context = contextOf(evidence);
  const check = await load();
  const transforms = (settings.transforms ?? []).map(compile);
  let output = evidence[settings.answer];
  try {
    if (settings.parsed) output = JSON.parse(output);
  } catch {
    // promptfoo leaves such an answer as text.
  }
  try {
    for (const transform of transforms) output = await transform(output, context);
    const result = verdict(await check(output, context));
    return { ...result, pass: result.pass !== Boolean(settings.negated) };
  } catch (/** @type {any} */ error) {
    if (error instanceof Unavailable || /MODULE_NOT_FOUND|ENOENT|EACCES/.test(error?.code)) throw error;
    return { pass: false, reason: String(error) };
  }
}

// Only the verdict may go to stdout.
console.log = console.info = console.debug = console.error;
grade().then((result) => process.stdout.write(JSON.stringify(result)));
