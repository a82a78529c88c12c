// A correction that is typed or confirmed in a dialog. What was typed is kept until it is saved or given up.

import { useContext, useState } from "preact/hooks";
import { address, addressOf, amend, go } from "../state/address.js";
import { draftOf, keepDraft } from "../state/drafts.js";
import { useAnswer } from "../state/server.js";
import { Refusal } from "../state/session.js";
import { html } from "./html.js";
import { correct, ReadOnly } from "./outcome.js";
import { Dialog, withCode } from "./widgets.js";

// A button, and its dialog while the address names `id`. `values` are sent with the `fields`, each of which is
// { name, label, value } and any attributes of an input. `keeps` goes in the address, to hold the page still.
export function Form({ id, label, quiet, keeps, as = FormDialog, ...dialog }) {
  if (useContext(ReadOnly)) return null;
  const open = () => amend({ ...keeps, form: id });
  return html`
    <button class=${quiet ? "quiet" : ""} aria-label=${dialog.title} onClick=${open}>${label}</button>
    ${address.value.query.form === id && html`<${as} id=${id} ...${dialog} />`}
  `;
}

function FormDialog({ id, title, name, values, fields = [], submit = "Save", scope, after, isReady = true, children }) {
  const { thread, project, path } = address.value.query;
  const key = addressOf("form", { id, thread, project, path });
  // The values are those that the dialog opened on, so that the server can tell if they are out of date.
  const fresh = { ...values, ...Object.fromEntries(fields.map((field) => [field.name, field.value ?? ""])) };
  const [draft, setDraft] = useState(draftOf(key) ?? fresh);
  const [{ isBusy, error }, setProgress] = useState({});

  function edit(changes) {
    keepDraft(key, { ...draft, ...changes });
    setDraft({ ...draft, ...changes });
  }
  function close() {
    keepDraft(key, undefined);
    amend({ form: null });
  }
  async function send(event) {
    event.preventDefault();
    if (isBusy) return;
    setProgress({ isBusy: true });
    try {
      // Whoever sends it again after a refusal has been told how things stand.
      await correct(name, { ...draft, ...(error instanceof Refusal && values) }, scope);
      keepDraft(key, undefined);
      if (after) go(after, { replace: true });
      else close();
    } catch (error) {
      setProgress({ error });
    }
  }
  const input = ({ label, rows, ...field }) =>
    html`<label>${label}
      <${rows ? "textarea" : "input"} ...${field} rows=${rows} value=${draft[field.name]} dir="auto" autocomplete="off"
        onInput=${({ target }) => edit({ [field.name]: target.value })} />
    </label>`;
  return html`<${Dialog} title=${title} onClose=${close}>
    <form onSubmit=${send}>
      ${children}${fields.map(input)}
      <p class="refused" role="alert">${error && withCode(error.message)}</p>
      <div class="buttons">
        <button type="button" onClick=${close}>Close</button>
        <button class="primary" disabled=${!isReady} aria-busy=${Boolean(isBusy)}>${submit}</button>
      </div>
    </form>
  <//>`;
}

// Of some `items`, or else of a whole `thread`.
export function Forget({ items, thread }) {
  const values = items ? { items: items.join(",") } : { whole_thread: thread };
  const details = items
    ? { id: `forget-${items[0]}`, title: `Forget #${items[0]}` }
    : { id: "forget", title: "Forget this thread", scope: {}, after: "#/" };
  return html`<${Form} quiet label="Forget" as=${ForgetDialog} values=${values} ...${details} />`;
}

// Nothing can be forgotten until its preview has been shown.
function ForgetDialog(dialog) {
  const { value: preview, error } = useAnswer("forget_preview", dialog.values);
  return html`<${FormDialog} ...${dialog} name="forget" submit="Forget for good" isReady=${Boolean(preview)}>
    <p class="stored code preview">${preview ?? error?.message ?? "Working out what would go…"}</p>
    <p class="remark">This cannot be undone. The client's own transcript is not touched.</p>
  <//>`;
}
