import { plain } from '../../model/text/plain.js';

/** HTML that is safe to insert. Only `html` makes it, so text cannot become markup by oversight. */
class Markup {
  constructor(readonly source: string) {}
}

export type { Markup };
export type Content = Markup | string | number | false | undefined | readonly Content[];

/** A template whose values are escaped, unless they are templates themselves. */
export function html(parts: TemplateStringsArray, ...values: Content[]): Markup {
  // The indentation of our own source would be most of a large page.
  const literals = parts.map((part) => part.replace(/\n\s+/g, '\n'));
  return new Markup(literals.reduce((source, literal, index) => source + sourceOf(values[index - 1]) + literal));
}

function sourceOf(content: Content): string {
  if (content === undefined || content === false) return '';
  if (content instanceof Markup) return content.source;
  if (typeof content === 'object') return content.map(sourceOf).join('');
  return plain(`${content}`).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}
