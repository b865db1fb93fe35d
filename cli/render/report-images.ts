import { describeBytes, describeDetails, type ImageDetails, type Pull } from '../../model/image/details.js';
import { listSome } from '../../model/text/text.js';
import { html, type Markup } from './html.js';
import { shortenDigests } from './layout.js';

const NODES_SHOWN = 10;

/** The report page's part about one image that the rollout had. */
export function imageSection(details: ImageDetails): Markup {
  const facts = describeDetails({ ...details, pulls: [] });
  const pulls = details.pulls.map((pull) => ['Pull', describePull(pull)]);
  return html`<h2>Image ${shortenDigests(details.digest)}</h2>
    <dl>
      ${[...facts, ...pulls].map(
        ([label, text]) =>
          html`<dt>${label}</dt>
            <dd>${label === 'Warning' ? html`<span class="problem">${text}</span>` : text}</dd>`,
      )}
    </dl>`;
}

function describePull(pull: Pull): string {
  const { from, nodes, nodeCount } = pull;
  const names = listSome(nodes, NODES_SHOWN, nodeCount);
  return `${describeBytes(pull)} for each of ${names}${from ? `, from ${shortenDigests(from)}` : ''}`;
}
