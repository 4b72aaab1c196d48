//! What the page is showing, as the query of its URL has it.

use form_urlencoded::Serializer;
use tracker_api::{Id, Status};

use super::{Column, Filter, Key, Sort};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Address {
    pub filter: Filter,
    /// Whether the server searches for the filter's text, in descriptions too.
    pub is_full_text: bool,
    pub sort: Sort,
    pub issue: Option<IssueName>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum IssueName {
    Id(Id),
    /// It also names an issue that the server has not created yet.
    Key(Key),
}

impl Address {
    /// Parses the query of a URL. Any part that is missing or invalid gets its default.
    pub fn parse(query: &str) -> Self {
        let mut address = Address::default();
        for (name, value) in form_urlencoded::parse(query.trim_start_matches('?').as_bytes()) {
            match &*name {
                "q" => address.filter.text = value.into(),
                "status" => address.filter.status = Status::named(&value),
                "assignee" => address.filter.assignee = Some(value.into()),
                "in" => address.is_full_text = value == "text",
                "sort" => {
                    let column = Column::ALL.into_iter().find(|column| column.name() == value.trim_start_matches('-'));
                    let descending = value.starts_with('-');
                    address.sort = column.map_or(Sort::default(), |column| Sort { column, descending });
                }
                "issue" => address.issue = value.parse().ok().map(IssueName::Id),
                "key" => address.issue = Some(IssueName::Key(value.into())),
                _ => {}
            }
        }
        address
    }

    /// The URL's query for this address. It is empty for the default address.
    pub fn query(&self) -> String {
        let mut query = self.filter.query();
        if self.is_full_text {
            query.append_pair("in", "text");
        }
        if self.sort != Sort::default() {
            query.append_pair(
                "sort",
                &format!("{}{}", if self.sort.descending { "-" } else { "" }, self.sort.column.name()),
            );
        }
        match &self.issue {
            Some(IssueName::Id(id)) => query.append_pair("issue", &id.to_string()).finish(),
            Some(IssueName::Key(key)) => query.append_pair("key", key).finish(),
            None => query.finish(),
        }
    }
}

impl Filter {
    /// The server's search takes the same names.
    pub(super) fn query(&self) -> Serializer<'static, String> {
        let mut query = Serializer::new(String::new());
        query.extend_pairs(Some(("q", &self.text)).filter(|_| !self.text.is_empty()));
        query.extend_pairs(self.status.map(|status| ("status", status.name())));
        query.extend_pairs(self.assignee.as_ref().map(|name| ("assignee", name)));
        query
    }
}
