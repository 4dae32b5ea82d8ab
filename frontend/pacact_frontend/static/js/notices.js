// The bell: counts unread notices, lists them, and shows each new one as it arrives.
// Its poll is also how an idle page learns that its sign-in has ended.
import { html, localTime, toast } from "./dom.js";
import { getJson, send } from "./requests.js";
import { signInHolds } from "./session.js";

const POLL_MS = 5000;

export function watchNotices() {
  const [list, unread] = ["notices", "unread"].map((id) => document.getElementById(id));
  let latest = null;

  async function refresh() {
    const notices = await getJson("/api/v1/me/notices").catch(() => null);
    if (!notices) return;
    signInHolds();
    for (const { id, text, url, read } of notices) if (latest !== null && id > latest && !read) toast(text, url);
    const count = notices.filter(({ read }) => !read).length;
    Object.assign(unread, { textContent: count, hidden: !count });
    if ((notices[0]?.id ?? 0) === latest) return;
    latest = notices[0]?.id ?? 0;
    const items = notices.map(({ text, url, read, created_at: at }) =>
      html("li", {}, html("a", { href: url }, read ? text : html("b", {}, text)), html("span", { class: "muted" }, localTime(at))),
    );
    list.replaceChildren(items.length ? html("ul", { class: "rows" }, ...items) : html("p", { class: "muted" }, "Notices come when your runs end, and when a comment names you."));
  }

  list.addEventListener("toggle", async ({ newState }) => {
    if (newState !== "open" || unread.hidden) return;
    await send("POST", `/api/v1/me/notices/${latest}/read`);
    unread.hidden = true;
  });
  setInterval(() => document.hidden || refresh(), POLL_MS);
  refresh();
}
