//! Packs many values into one record, because IndexedDB's cost per record is far higher than its cost per byte.
//!
//! A page holds entries, sorted by the bytes of their names. An entry is a name followed by a value. Each of the two is
//! preceded by its length, as a little-endian `u32`.

use std::collections::BTreeMap;

/// A page is split when it passes this many bytes. Chromium keeps a record of over 64 KiB in a file of its own.
const LARGEST: usize = 60 << 10;
/// The most bytes in each part of a split page, unless the part is a single entry.
const PART: usize = LARGEST / 2;

pub(super) type Entry<'a> = (&'a str, &'a [u8]);

/// `None` if the page is damaged.
pub(super) fn decode(mut page: &[u8]) -> Option<Vec<Entry<'_>>> {
    let mut entries = Vec::new();
    while !page.is_empty() {
        entries.push((str::from_utf8(take_field(&mut page)?).ok()?, take_field(&mut page)?));
    }
    Some(entries)
}

fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
    bytes.split_off(..length as usize)
}

pub(super) fn encode(entries: &[Entry<'_>]) -> Vec<u8> {
    let mut page = Vec::with_capacity(entries.iter().map(size).sum());
    for field in entries.iter().flat_map(|(name, value)| [name.as_bytes(), value]) {
        page.extend((field.len() as u32).to_le_bytes());
        page.extend(field);
    }
    page
}

fn size((name, value): &Entry<'_>) -> usize {
    8 + name.len() + value.len()
}

/// A page's entries after these values have been set or removed.
pub(super) fn edit<'a>(entries: Vec<Entry<'a>>, edits: &'a [(String, Option<Vec<u8>>)]) -> Vec<Entry<'a>> {
    let before = entries.into_iter().map(|(name, value)| (name, Some(value)));
    let mut after = BTreeMap::from_iter(before);
    after.append(&mut edits.iter().map(|(name, value)| (&name[..], value.as_deref())).collect());
    after.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// Divides entries among as many pages as they need. No part is empty.
pub(super) fn split<'a, 'b>(mut entries: &'a [Entry<'b>]) -> Vec<&'a [Entry<'b>]> {
    let limit = if entries.iter().map(size).sum::<usize>() > LARGEST { PART } else { LARGEST };
    let mut parts = Vec::new();
    while !entries.is_empty() {
        let mut bytes = 0;
        let fitting = entries.iter().take_while(|entry| {
            bytes += size(entry);
            bytes <= limit
        });
        let (part, rest) = entries.split_at(fitting.count().max(1));
        parts.push(part);
        entries = rest;
    }
    parts
}
