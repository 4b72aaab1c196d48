//! The outbox's storage in IndexedDB. Each open storage stands for a tab; `tests/tabs` has real ones.

use std::{collections::BTreeMap, io::ErrorKind};

use seltzer::outbox::{IndexedDb, Storage};
use wasm_bindgen::prelude::*;
use wasm_bindgen_test::wasm_bindgen_test;

#[wasm_bindgen(inline_js = r#"
const done = (request) => new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
});

export async function createDatabase(name, version, objectStores, value) {
    const request = indexedDB.open(`seltzer-outbox/${name}`, version);
    request.onupgradeneeded = () => objectStores.split(" ").forEach((each) => request.result.createObjectStore(each)
        .put(each === "stores" ? true : value, each === "stores" ? "one" : Uint8Array.of(...new TextEncoder().encode("one/"), 255)));
    (await done(request)).close();
}

export async function versionOf(name) {
    return (await indexedDB.databases()).find((database) => database.name === `seltzer-outbox/${name}`)?.version;
}

export async function countPages(name) {
    const database = await done(indexedDB.open(`seltzer-outbox/${name}`));
    return done(database.transaction("pages").objectStore("pages").count()).finally(() => database.close());
}

let durabilities = [];
export function failThirdPut() {
    const put = IDBObjectStore.prototype.put;
    durabilities = [];
    IDBObjectStore.prototype.put = function (value, key) {
        durabilities.push(this.transaction.durability);
        if (durabilities.length < 3) return put.call(this, value, key);
        IDBObjectStore.prototype.put = put;
        throw new DOMException("no room", "QuotaExceededError");
    };
}
export const durabilitiesSeen = () => durabilities;
"#)]
extern "C" {
    #[wasm_bindgen(js_name = createDatabase)]
    async fn create_database(name: &str, version: u32, object_stores: &str, value: JsValue);

    #[wasm_bindgen(js_name = versionOf)]
    async fn version_of(name: &str) -> JsValue;

    /// Makes the third record that is put from now on fail, and notes the durability of each until then.
    #[wasm_bindgen(js_name = failThirdPut)]
    fn fail_third_put();

    /// The number of pages in the database.
    #[wasm_bindgen(js_name = countPages)]
    async fn count_pages(name: &str) -> JsValue;

    #[wasm_bindgen(js_name = durabilitiesSeen)]
    fn durabilities_seen() -> Vec<String>;
}

async fn set(storage: &mut impl Storage, names: &[&str]) -> std::io::Result<()> {
    storage.write(names.iter().map(|name| (name.to_string(), Some(vec![1]))).collect()).await
}

fn names(storage: &mut impl Storage) -> Vec<String> {
    storage.load().unwrap().into_iter().map(|(name, _)| name).collect()
}

#[wasm_bindgen_test]
async fn values_are_there_at_once_when_the_store_is_opened_again() {
    let mut storage = IndexedDb::open("values").await.unwrap();
    assert_eq!(storage.load().unwrap(), []);
    set(&mut storage, &["gone", "replaced"]).await.unwrap();
    let (odd_name, large) = ("\u{ffff}/\0🍋".to_owned(), vec![7; 17 << 20]);
    let batch = vec![("gone".into(), None), ("replaced".into(), Some(vec![])), (odd_name.clone(), Some(large.clone()))];
    // The write goes on without its future, and keeps the lock until it has ended.
    drop(storage.write(batch));
    drop(storage);

    let values = IndexedDb::open("values").await.unwrap().load().unwrap();
    assert!(values == [("replaced".into(), vec![]), (odd_name, large)]);
    assert_eq!(IndexedDb::open("another user's").await.unwrap().load().unwrap(), []);
}

#[wasm_bindgen_test]
async fn random_batches_leave_what_a_map_would_hold_in_few_records() {
    let (mut random, mut model) = (fastrand::Rng::with_seed(3), BTreeMap::new());
    for round in 0..30 {
        let mut storage = IndexedDb::open("random").await.unwrap();
        assert!(storage.load().unwrap() == Vec::from_iter(model.clone()), "round {round}");
        let mut batch = BTreeMap::new();
        for _ in 0..[1, 30, 2000][round % 3] {
            // The last two sort in one order as UTF-8, and in the other as JavaScript's strings.
            let name = format!("{}{}", ["", "a/", "\u{ffff}", "🍋"][random.usize(..4)], random.u32(..1000));
            let size = if random.u32(..500) == 0 { 100_000 } else { random.usize(..400) };
            batch.insert(name, (random.u8(..3) > 0).then(|| vec![random.u8(..); size]));
        }
        for (name, value) in batch.clone() {
            _ = match value {
                Some(value) => model.insert(name, value),
                None => model.remove(&name),
            };
        }
        storage.write(batch.into_iter().rev().collect()).await.unwrap();
    }
    let pages = count_pages("random").await.as_f64().unwrap() as usize;
    assert!((10..model.len() / 20).contains(&pages), "{pages} pages for {} values", model.len());

    let mut storage = IndexedDb::open("random").await.unwrap();
    storage.write(model.into_keys().map(|name| (name, None)).collect()).await.unwrap();
    assert_eq!(count_pages("random").await, 0);
}

#[wasm_bindgen_test]
async fn a_write_is_strictly_durable_and_stores_all_or_nothing() {
    let mut storage = IndexedDb::open("failing").await.unwrap();
    fail_third_put();
    let five_pages = (0..5).map(|number| (number.to_string(), Some(vec![0; 30_000]))).collect();
    assert_eq!(storage.write(five_pages).await.unwrap_err().kind(), ErrorKind::StorageFull);
    assert_eq!(durabilities_seen(), ["strict"; 3]);
    set(&mut storage, &["c"]).await.unwrap();
    drop(storage);
    assert_eq!(names(&mut IndexedDb::open("failing").await.unwrap()), ["c"]);
}

#[wasm_bindgen_test]
async fn tabs_that_open_together_get_a_store_each_and_one_with_changes_is_taken_over_first() {
    let open = || futures::future::try_join_all((0..6).map(|_| IndexedDb::open("several")));
    let mut tabs = open().await.unwrap();
    for (index, tab) in tabs.iter_mut().enumerate() {
        set(tab, &[&if index == 3 { "change/1".into() } else { format!("replica/{index}") }]).await.unwrap();
    }
    drop(tabs);
    assert_eq!(names(&mut IndexedDb::open("several").await.unwrap()), ["change/1"]);

    let mut all = Vec::from_iter(open().await.unwrap().iter_mut().flat_map(names));
    all.sort();
    assert_eq!(all, ["change/1", "replica/0", "replica/1", "replica/2", "replica/4", "replica/5"]);
}

#[wasm_bindgen_test]
async fn a_free_store_is_claimed_by_one_tab_and_deleted_with_its_values_alone() {
    let (mut own, mut other) = (IndexedDb::open("claims").await.unwrap(), IndexedDb::open("claims").await.unwrap());
    set(&mut own, &["own"]).await.unwrap();
    set(&mut other, &["other"]).await.unwrap();
    let siblings = own.siblings().unwrap();
    assert_eq!(siblings.free().await.unwrap(), [""; 0]);

    drop(other);
    // Opening any outbox waits for the locks that this tab is releasing.
    let wait_for_the_release = async || IndexedDb::open("unrelated").await.unwrap();
    wait_for_the_release().await;
    let [store] = &siblings.free().await.unwrap()[..] else { panic!("one store should be free") };
    let mut claimed = siblings.claim(store).await.unwrap().unwrap();
    assert_eq!(names(&mut claimed), ["other"]);
    assert!(siblings.claim(store).await.unwrap().is_none());

    siblings.delete(store).await.unwrap();
    drop((claimed, own));
    wait_for_the_release().await;
    assert!(siblings.claim(store).await.unwrap().is_none());
    assert_eq!(names(&mut IndexedDb::open("claims").await.unwrap()), ["own"]);
}

#[wasm_bindgen_test]
async fn after_signing_out_a_tab_that_is_still_open_cannot_bring_anything_back() {
    let mut still_open = IndexedDb::open("signing out").await.unwrap();
    set(&mut still_open, &["change/1"]).await.unwrap();
    IndexedDb::delete("signing out").await.unwrap();

    assert!(set(&mut still_open, &["change/2"]).await.unwrap_err().to_string().contains("has been deleted"));
    assert!(still_open.siblings().unwrap().free().await.is_err());
    assert!(version_of("signing out").await.is_undefined());

    let mut signed_in_again = IndexedDb::open("signing out").await.unwrap();
    assert_eq!(signed_in_again.load().unwrap(), []);
    assert_eq!(set(&mut still_open, &["change/2"]).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[wasm_bindgen_test]
async fn a_database_of_version_1_opens_and_a_newer_damaged_or_foreign_one_is_refused() {
    // These bytes must never change: every later release has to open them.
    const PAGE: &[u8] = b"\x06\0\0\0format\x02\0\0\0{}";
    let bytes = || js_sys::Uint8Array::from(PAGE).into();
    create_database("version 1", 1, "stores pages", bytes()).await;
    assert_eq!(IndexedDb::open("version 1").await.unwrap().load().unwrap(), [("format".into(), b"{}".into())]);

    for (name, version, object_stores, value, cause) in [
        ("a", 2, "stores pages", bytes(), "newer release"),
        ("b", 1, "stores pages", "text".into(), "damaged"),
        ("c", 1, "stores pages", js_sys::Uint8Array::from(&PAGE[..15]).into(), "damaged"),
        ("d", 1, "notes", bytes(), "another program's"),
    ] {
        create_database(name, version, object_stores, value).await;
        let error = IndexedDb::open(name).await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidData && error.to_string().contains(cause), "{error}");
        assert_eq!(version_of(name).await, version);
    }
}
