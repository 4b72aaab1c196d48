// A service worker that lets the page open while the server is away. The issues themselves are in IndexedDB.

const CACHE = "tracker-page";
const FILES = ["/", "/icon.svg", "/layout.css", "/start.js", "/theme.css", "/client/tracker-client.js", "/client/tracker-client_bg.wasm"];

// A server that takes longer than this, in milliseconds, counts as away.
const PATIENCE = 2000;

// The files are replaced all together or not at all, since the page and its WebAssembly must be of one release.
const refresh = async () => (await caches.open(CACHE)).addAll(FILES);

addEventListener("install", event => event.waitUntil(refresh().then(skipWaiting)));
addEventListener("activate", event => event.waitUntil(clients.claim()));

addEventListener("fetch", event => {
  const path = new URL(event.request.url).pathname;
  if (FILES.includes(path)) event.respondWith(answer(event, path));
});

// A visit asks the server which release it has. Files come from the cache, where the browser also keeps their
// compiled code.
async function answer(event, path) {
  if (event.request.mode === "navigate") {
    const tooLate = new Promise(resolve => setTimeout(resolve, PATIENCE));
    const [stored, served] = await Promise.all([caches.match("/"), Promise.race([fetch("/").catch(() => {}), tooLate])]);
    if (served?.ok && served.headers.get("etag") !== stored?.headers.get("etag")) await refresh().catch(() => {});
  }
  return (await caches.match(path)) ?? fetch(event.request);
}
