// Runs in the page. A time is from the input event until the page has the right content, and is laid out.
(async () => {
  const pause = time => new Promise(resolve => setTimeout(resolve, time));
  const enter = (selector, text) => {
    $(selector).value = text;
    $(selector).dispatchEvent(new Event("input"));
  };

  async function measure(act, isShown) {
    await pause(120);
    if (isShown()) throw new Error(`nothing is to change: ${isShown}`);
    let frames = 0;
    const frame = requestAnimationFrame(() => frames++);
    const shown = new Promise(resolve => {
      const observer = new MutationObserver(() => isShown() && resolve(observer.disconnect()));
      observer.observe(document.body, { subtree: true, childList: true, attributes: true });
    });
    const start = performance.now();
    act();
    await shown;
    document.body.getBoundingClientRect();
    cancelAnimationFrame(frame);
    return { time: performance.now() - start, frames };
  }

  const edits = [];
  $(".row").click();
  for (let n = 0; n < 40; n++) {
    const title = `${"AZ"[n % 2]} title that crosses the whole order of titles ${n}`;
    edits.push(await measure(() => enter("#title", title), () => $(".row .text").textContent === title));
  }

  while ($("#sync").textContent !== "All saved") await pause(50);
  const texts = [];
  for (let after = 0; after !== null; ) {
    const page = await (await fetch(`/api/issues?after=${after}`)).json();
    for (const [id, , title, , assignee] of page.issues) texts.push(`${title} ${assignee} #${id}`.toLowerCase());
    after = page.next;
  }
  const steps = ["t", "ti", "tim", "time", "time o", "time ou", "time", "t", "", "q", "", "z", "a"].map(filter => {
    const words = filter.split(" ");
    return [filter, texts.filter(text => words.every(word => text.includes(word))).length];
  });
  const count = () => parseInt($("#shown").textContent.replaceAll(",", ""));

  const keys = [], sorts = [];
  for (const column of ["title", "status", "priority", "assignee", "updated", "id"]) {
    const heading = $(`#headings .${column}`);
    for (let click = 0; click < 2; click++) {
      const [order, top] = [heading.dataset.order, $$(".row").map(row => row.id).join()];
      const isSorted = () => heading.dataset.order !== order && $$(".row").map(row => row.id).join() !== top;
      sorts.push(await measure(() => heading.click(), isSorted));
    }
    // The last of these stays, so the next sort has to apply a new filter too.
    for (const [filter, expected] of steps) {
      if (expected === count()) enter("#filter", filter);
      else keys.push(await measure(() => enter("#filter", filter), () => count() === expected));
    }
  }
  return [
    { name: "an edit of a title", samples: edits },
    { name: "a key in the filter", samples: keys },
    { name: "a new sort", samples: sorts },
  ];
})()
