// The compiler's own view of one file: its tree, its free variables and its errors.
import type { Fragment } from 'promptl-ai';
import { CompileError, parse, scan } from './compiler.ts';
import { descendantsOf, type Expression, isTag, type Node } from './syntax.ts';

type Flaw = { offset: number; message: string };

const EVALUATED =
  /^(Literal|Identifier|Property|(Array|Assignment|Binary|Call|Chain|Conditional|Logical|Member|Object|Sequence|Unary|Update)Expression)$/;

export async function analyse(text: string): Promise<{ ast: Fragment; variables: string[]; errors: Flaw[] }> {
  const errors: Flaw[] = [];
  const report = ({ name, startIndex, message }: CompileError) => {
    // The parser points at the character before the mistake, and YAML's messages go on with a place of their own.
    const offset = name === 'ParseError' ? startIndex + 1 : startIndex;
    errors.push({ offset, message: message.replace(/( at line \d|\n)[^]*/, '') });
  };

  let ast: Fragment;
  try {
    ast = parse(text);
  } catch (error) {
    if (!(error instanceof CompileError && error.fragment)) throw error;
    report(error);
    ast = error.fragment;
  }
  for (const node of descendantsOf(ast).flatMap(withAttributeValues)) {
    for (const type of removeUnsupported(node.expression)) {
      const words = type.replace(/\B(?=[A-Z])/g, ' ').toLowerCase();
      errors.push({ offset: node.start!, message: `A template cannot use this JavaScript: ${words}.` });
    }
  }

  // Includes are left empty, so that a mistake is reported in the file that has it.
  const scanned = await scan({ prompt: text, serialized: ast, referenceFn: async (path) => ({ path, content: '' }) });
  scanned.errors.forEach(report);
  return { ast, variables: [...scanned.parameters], errors };
}

function withAttributeValues(node: Node): Node[] {
  return isTag(node) ? node.attributes.flatMap(({ value }) => (value === true ? [] : value)) : [node];
}

/** On these `scan` rejects a promise that nobody awaits, which would end the process. Returns their types. */
function removeUnsupported(value: unknown, parent = ''): string[] {
  if (typeof value !== 'object' || value === null) return [];
  const { type } = value as Partial<Expression>;
  const isSpread = type === 'SpreadElement' && /^(Array|Object)Expression$/.test(parent);
  if (type === undefined || isSpread || EVALUATED.test(type)) {
    return Object.values(value).flatMap((inner) => removeUnsupported(inner, type ?? parent));
  }
  Object.assign(value, { type: 'Literal', value: undefined });
  return [type];
}
