//! Comparing and merging text. The server and the client must agree on both.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// Appends `text` in the form in which it is searched and sorted: in lower case, with no accents and plain quotes.
pub fn fold_into(folded: &mut String, text: &str) {
    if text.is_ascii() {
        let start = folded.len();
        folded.push_str(text);
        return folded[start..].make_ascii_lowercase();
    }
    for letter in text.nfkd().flat_map(char::to_lowercase) {
        match letter {
            // Accents. The marks of other scripts, such as Japanese or Hindi, make a different letter, and stay.
            '\u{300}'..='\u{36F}' => {}
            // Letters that Unicode does not take apart.
            'ł' => folded.push('l'),
            'ø' => folded.push('o'),
            'đ' | 'ð' => folded.push('d'),
            'ħ' => folded.push('h'),
            'ı' => folded.push('i'),
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            // A word that is half typed may end in a final sigma, where the whole word has an ordinary one.
            'ς' => folded.push('σ'),
            '‘' | '’' | 'ʼ' => folded.push('\''),
            '“' | '”' | '„' => folded.push('"'),
            '‐' | '–' | '—' => folded.push('-'),
            other => folded.push(other),
        }
    }
}

/// Like [`fold_into`], but it returns a new string.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    fold_into(&mut folded, text);
    folded
}

/// Splits `text` into its words and each of the characters between them.
pub fn pieces(text: &str) -> impl Iterator<Item = &str> {
    // Chinese and Japanese have no spaces, so there each character is a piece.
    let is_in_word =
        |c: char| c.is_alphanumeric() && !matches!(c, '\u{3000}'..='\u{9FFF}') || matches!(c, '\u{300}'..='\u{36F}');
    let mut rest = text;
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let end =
            if is_in_word(first) { rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
        let piece;
        (piece, rest) = rest.split_at(end);
        Some(piece)
    })
}

/// A text with both the change from `base` to `mine` and the one from `base` to `theirs`, or `None` if they touch the
/// same words.
pub fn merge(base: &str, mine: &str, theirs: &str) -> Option<String> {
    if theirs == base || theirs == mine {
        return Some(mine.into());
    }
    // `diffy` merges lines, and a paragraph of prose is one line. So each piece becomes a line that has its number.
    let (mut numbers, mut known) = (HashMap::new(), Vec::new());
    let [base, mine, theirs] = [base, mine, theirs].map(|text| {
        let line = |piece| {
            let number = numbers.entry(piece).or_insert_with(|| {
                known.push(piece);
                known.len() - 1
            });
            format!("{number}\n")
        };
        pieces(text).map(line).collect::<String>()
    });
    let merged = diffy::merge(&base, &mine, &theirs).ok()?;
    merged.lines().map(|number| Some(known[number.parse::<usize>().ok()?])).collect()
}
