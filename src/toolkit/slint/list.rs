//! The copy of a table's rows that a model keeps.

/// A list in chunks. One filter can add or remove half of a large table's rows, and in a single `Vec` each of those would
/// shift all the rows behind it.
pub(super) struct List<T> {
    /// No chunk is empty.
    chunks: Vec<Vec<T>>,
    len: usize,
}

/// A chunk that grows to twice this length is split.
const CHUNK: usize = 512;

impl<T> List<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn get(&self, index: usize) -> Option<&T> {
        self.locate(index).map(|(chunk, offset)| &self.chunks[chunk][offset])
    }

    pub(super) fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.locate(index).map(|(chunk, offset)| &mut self.chunks[chunk][offset])
    }

    pub(super) fn insert(&mut self, index: usize, item: T) {
        if self.chunks.is_empty() {
            self.chunks.push(Vec::new());
        }
        let last = self.chunks.len() - 1;
        let (chunk, offset) = self.locate(index).unwrap_or((last, self.chunks[last].len()));
        self.chunks[chunk].insert(offset, item);
        self.len += 1;
        if self.chunks[chunk].len() == 2 * CHUNK {
            let upper = self.chunks[chunk].split_off(CHUNK);
            self.chunks.insert(chunk + 1, upper);
        }
    }

    pub(super) fn remove(&mut self, index: usize) -> T {
        let (chunk, offset) = self.locate(index).expect("a diff's position is in its list");
        let item = self.chunks[chunk].remove(offset);
        self.len -= 1;
        if self.chunks[chunk].is_empty() {
            self.chunks.remove(chunk);
        }
        item
    }

    /// The chunk that holds `index`, and the position in that chunk.
    fn locate(&self, mut index: usize) -> Option<(usize, usize)> {
        for (number, chunk) in self.chunks.iter().enumerate() {
            if index < chunk.len() {
                return Some((number, index));
            }
            index -= chunk.len();
        }
        None
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let (mut items, mut chunks) = (items.into_iter().peekable(), Vec::<Vec<T>>::new());
        while items.peek().is_some() {
            chunks.push(items.by_ref().take(CHUNK).collect());
        }
        Self { len: chunks.iter().map(Vec::len).sum(), chunks }
    }
}
