try {
  await (await import("./client/tracker-client.js")).default();
} catch (error) {
  document.body.dataset.list = "failed";
  document.getElementById("blank-title").textContent = "The web client did not start";
  document.getElementById("blank-text").textContent = "To build it and serve it, run examples/tracker/serve.";
  throw error;
}

navigator.serviceWorker?.register("offline.js");
