// Shows the page that the address names.

import { render } from "preact";
import { ConversationPage, ItemRedirect } from "./conversation/page.js";
import { FailuresPage, FilesPage } from "./pages/activity.js";
import { HintPage } from "./pages/hint.js";
import { LedgerPage } from "./pages/ledger.js";
import { NotesPage } from "./pages/notes.js";
import { ProjectPage } from "./pages/project.js";
import { RecapPage } from "./pages/recap.js";
import { SearchPage } from "./pages/search.js";
import { ThreadsPage } from "./pages/threads.js";
import { Bar } from "./parts/bar.js";
import { html } from "./parts/html.js";
import { Outcome } from "./parts/outcome.js";
import { InProject } from "./parts/project.js";
import { InThread } from "./parts/thread.js";
import { address, followAddress } from "./state/address.js";
import { receiveKept } from "./state/drafts.js";
import { listenToKeys } from "./state/keys.js";
import { keepPlace, useArrival } from "./state/place.js";
import { watchStore } from "./state/server.js";
import { signIn } from "./state/session.js";

const SHARED = { notes: NotesPage, files: FilesPage, failures: FailuresPage };
const OF_THREAD = { timeline: ConversationPage, hint: HintPage, ledger: LedgerPage, recap: RecapPage, ...SHARED };
const OF_PROJECT = { project: ProjectPage, ...SHARED };
const OF_STORE = { search: SearchPage, item: ItemRedirect };

function Page({ page, query }) {
  const among = (pages) => Object.hasOwn(pages, page) && pages[page];
  const { thread, project } = query;
  if (thread && among(OF_THREAD))
    return html`<${InThread} key=${thread} page=${page} query=${query} content=${among(OF_THREAD)} />`;
  if (project && among(OF_PROJECT))
    return html`<${InProject} key=${project} page=${page} query=${query} content=${among(OF_PROJECT)} />`;
  return html`<${among(OF_STORE) || ThreadsPage} query=${query} />`;
}

function Viewer() {
  const { page, query, visit } = address.use();
  useArrival(visit);
  return html`
    <${Bar} page=${page} query=${query} />
    <main><${Page} page=${page} query=${query} /></main>
    <${Outcome} />
  `;
}

receiveKept();
await signIn();
followAddress(signIn);
keepPlace();
listenToKeys();
await watchStore();
render(html`<${Viewer} />`, document.getElementById("viewer"));
