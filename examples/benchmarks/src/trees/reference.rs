//! The file tree in plain vectors. It makes the edits, and works out the right answers from scratch.

use std::collections::HashSet;

#[derive(Clone, PartialEq)]
pub struct File {
    pub folder: Option<u32>,
    pub name: String,
    pub bytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Line<'a> {
    pub id: u32,
    pub file: &'a File,
    pub depth: usize,
    /// Of the file and all that is in it.
    pub size: u64,
}

/// Row 0 is the root. The others fill one folder after another, `fan_out` to each, so the last rows are the files.
pub struct Reference {
    files: Vec<File>,
    pub fan_out: u32,
    /// Whether siblings are in order of name.
    pub is_sorted: bool,
    pub open: HashSet<u32>,
    /// The size of the root.
    pub total: u64,
    random: u64,
}

impl Reference {
    pub fn new(nodes: u32, fan_out: u32, is_sorted: bool) -> Self {
        let mut this = Self { files: Vec::new(), fan_out, is_sorted, open: HashSet::from([0]), total: 0, random: 1 };
        for id in 0..nodes {
            let file = File { folder: id.checked_sub(1).map(|id| id / fan_out), name: this.name(), bytes: this.size() };
            this.total += file.bytes;
            this.files.push(file);
        }
        this
    }

    fn below(&mut self, end: u32) -> u32 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 32) as u32 % end
    }

    fn name(&mut self) -> String {
        format!("{:08x}.txt", self.below(u32::MAX))
    }

    fn size(&mut self) -> u64 {
        self.below(100_000).into()
    }

    pub fn rows(&self) -> impl Iterator<Item = (u32, File)> {
        (0..).zip(self.files.iter().cloned())
    }

    pub fn nodes(&self) -> usize {
        self.files.len()
    }

    /// How many rows have others in them.
    pub fn folders(&self) -> u32 {
        (self.files.len() as u32 - 1).div_ceil(self.fan_out)
    }

    fn any_file(&mut self) -> u32 {
        self.folders() + self.below(self.files.len() as u32 - self.folders())
    }

    pub fn rename_a_file(&mut self) -> (u32, File) {
        let (id, name) = (self.any_file(), self.name());
        self.files[id as usize].name = name;
        (id, self.files[id as usize].clone())
    }

    pub fn resize_a_file(&mut self) -> (u32, File) {
        let (id, bytes) = (self.any_file(), self.size());
        let file = &mut self.files[id as usize];
        self.total = self.total - file.bytes + bytes;
        file.bytes = bytes;
        (id, file.clone())
    }

    /// All the lines of the tree view.
    pub fn lines(&self) -> Vec<Line<'_>> {
        let mut sizes: Vec<_> = self.files.iter().map(|file| file.bytes).collect();
        for (id, file) in self.files.iter().enumerate().rev() {
            if let Some(folder) = file.folder {
                sizes[folder as usize] += sizes[id];
            }
        }
        let (mut lines, mut pending) = (Vec::new(), vec![(0, 0)]);
        while let Some((id, depth)) = pending.pop() {
            lines.push(Line { id, file: &self.files[id as usize], depth, size: sizes[id as usize] });
            if self.open.contains(&id) {
                let first = id * self.fan_out + 1;
                let mut children: Vec<_> = (first..(first + self.fan_out).min(self.files.len() as u32)).collect();
                if self.is_sorted {
                    children.sort_by_key(|child| &self.files[*child as usize].name);
                }
                pending.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
            }
        }
        lines
    }
}
