//! The table of each section, and the list of where seltzer is beaten.

use super::{markdown, show, times};
use crate::{
    catalog::{Case, Section, Unit},
    results::Results,
};

pub fn figures(section: &Section, results: &Results) -> String {
    let mut libraries = Vec::new();
    for entry in section.cases.iter().flat_map(|case| &case.entries) {
        if !libraries.contains(&entry.library) {
            libraries.push(entry.library);
        }
    }
    let lead = |case: &Case| {
        let (_, best) = results.best_peer(section.name, case.name).filter(|_| section.unit == Unit::Nanoseconds)?;
        Some(times(best / results.get(section.name, case.name, "seltzer")?.ok()?))
    };
    let has_leads = section.cases.iter().any(|case| lead(case).is_some());

    let row = |case: &Case| {
        let cells = libraries.iter().map(|library| match results.get(section.name, case.name, library) {
            Some(Ok(figure)) => show(figure, section.unit),
            Some(Err(fault)) => format!("*{fault}*"),
            None => String::new(),
        });
        let lead = has_leads.then(|| lead(case).unwrap_or_default());
        [case.title.to_owned()].into_iter().chain(lead).chain(cells).collect()
    };
    let header = ["work"].into_iter().chain(has_leads.then_some("lead")).chain(libraries.iter().copied());
    markdown(header.map(String::from).collect(), section.cases.iter().map(row).collect())
}

/// The entry of seltzer's that runs under the same conditions as `library`.
fn rival_of(library: &str) -> Option<&'static str> {
    match library {
        "bare-loop" => None,
        "by-hand-local" => Some("seltzer-loop"),
        _ => Some("seltzer"),
    }
}

pub fn faster_peers(sections: &[Section], results: &Results) -> String {
    let mut list = String::new();
    for section in sections.iter().filter(|section| section.unit == Unit::Nanoseconds) {
        for case in &section.cases {
            let figure = |library| results.get(section.name, case.name, library)?.ok();
            let winners: Vec<_> = (case.entries.iter().filter(|entry| !entry.is_seltzer()))
                .filter_map(|entry| Some((entry.library, figure(rival_of(entry.library)?)? / figure(entry.library)?)))
                .filter(|&(_, ratio)| ratio > 1.05)
                .map(|(library, ratio)| format!("`{library}` is {} as fast", times(ratio)))
                .collect();
            if !winners.is_empty() {
                list += &format!("- On {}: {}.\n", case.title, winners.join("; "));
            }
        }
    }
    list
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{catalog::sections, meter::Fault};

    fn results() -> Results {
        let mut results = Results::default();
        for time in [900.0, 100.0, 90.0] {
            results.record("cells", "chain", "seltzer", Ok(time));
        }
        results.record("cells", "chain", "carboxyl", Ok(2500.0));
        results.record("cells", "chain", "incremental", Ok(1.0));
        results.record("cells", "chain", "incremental", Err(Fault::WrongAnswer));
        results.record("cells", "chain", "rxrust", Ok(50.0));
        results
    }

    #[test]
    fn a_row_has_medians_and_faults_and_a_lead_over_peers_with_transactions() {
        let table = figures(&sections()[0], &results());
        let row = table.lines().find(|line| line.contains("a chain of 1,000 maps")).unwrap();
        let cells: Vec<_> = row.split('|').map(str::trim).filter(|cell| !cell.is_empty()).collect();
        assert_eq!(cells[1..], ["25.0×", "100 ns", "*wrong answer*", "2.50 µs", "50.0 ns"]);
    }

    #[test]
    fn only_a_right_answer_can_be_faster() {
        assert_eq!(faster_peers(&sections(), &results()), "- On a chain of 1,000 maps: `rxrust` is 2.00× as fast.\n");
    }
}
