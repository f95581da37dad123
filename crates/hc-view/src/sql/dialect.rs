//! The SQL that differs between databases. A Cypher value is JSON: text in SQLite, and `jsonb` in PostgreSQL.
//! Cypher's null is SQL's `NULL`.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

use Dialect::{Postgres, Sqlite};

impl Dialect {
    /// Converts a text column or parameter that holds JSON to a value.
    pub(super) fn parse(self, text: &str) -> String {
        match self {
            Sqlite => text.to_owned(),
            Postgres => format!("as_json({text})"),
        }
    }

    /// The operands of `->` that lead along a path.
    pub(super) fn path(self, keys: &[String]) -> Vec<String> {
        let label = |key: &String| format!(".\"{}\"", key.replace('\\', "\\u005c").replace('"', "\\u0022"));
        match self {
            Sqlite => vec![format!("${}", keys.iter().map(label).collect::<String>())],
            Postgres => keys.to_vec(),
        }
    }

    /// Converts an SQL string or integer to a value.
    pub(super) fn encode(self, scalar: &str) -> String {
        match self {
            Sqlite => format!("nullif(json_quote({scalar}), 'null')"),
            Postgres => format!("to_jsonb({scalar})"),
        }
    }

    pub(super) fn encode_boolean(self, truth: &str) -> String {
        match self {
            Sqlite => format!("CASE {truth} WHEN true THEN 'true' WHEN false THEN 'false' END"),
            Postgres => format!("to_jsonb({truth})"),
        }
    }

    pub(super) fn array(self, values: &[String]) -> String {
        match self {
            Sqlite => format!(
                "json_array({})",
                values.iter().map(|value| format!("json({value})")).collect::<Vec<_>>().join(", ")
            ),
            Postgres => format!("jsonb_build_array({})", values.join(", ")),
        }
    }

    /// `truth`, `number` and `text` unwrap a JSON value. Each is `NULL` for a value of any other type.
    pub(super) fn truth(self, value: &str) -> String {
        format!("CASE {value} WHEN 'true' THEN true WHEN 'false' THEN false END")
    }

    pub(super) fn number(self, value: &str) -> String {
        match self {
            Sqlite => format!("CASE WHEN json_type({value}) IN ('integer', 'real') THEN {value} ->> '$' END"),
            Postgres => format!("CASE jsonb_typeof({value}) WHEN 'number' THEN {value}::numeric END"),
        }
    }

    pub(super) fn text(self, value: &str) -> String {
        match self {
            Sqlite => format!("CASE json_type({value}) WHEN 'text' THEN {value} ->> '$' END"),
            Postgres => format!("(CASE jsonb_typeof({value}) WHEN 'string' THEN {value} #>> '{{}}' END COLLATE \"C\")"),
        }
    }

    /// A SQL expression for comparing values, under which `1` equals `1.0`.
    pub(super) fn comparable(self, value: &str) -> String {
        match self {
            Sqlite => format!("coalesce({}, {value})", self.number(value)),
            Postgres => value.to_owned(),
        }
    }

    /// SQL's `IN` treats nulls as Cypher's does.
    pub(super) fn is_in(self, value: &str, list: &str) -> String {
        let (kind, items) = match self {
            Sqlite => (
                "json_type",
                format!(
                    "CASE type WHEN 'text' THEN json_quote(value) WHEN 'true' THEN 'true' WHEN 'false' THEN 'false' ELSE value END FROM json_each({list})"
                ),
            ),
            Postgres => ("jsonb_typeof", format!("nullif(value, 'null') FROM jsonb_array_elements({list})")),
        };
        format!("CASE {kind}({list}) WHEN 'array' THEN {} IN (SELECT {items}) END", self.comparable(value))
    }

    pub(super) fn position(self, text: &str, part: &str) -> String {
        format!("{}({text}, {part})", if self == Sqlite { "instr" } else { "strpos" })
    }

    pub(super) fn collect(self, distinct: &str, value: &str) -> String {
        match self {
            Sqlite => format!("'[' || coalesce(group_concat({distinct} {value}), '') || ']'"),
            Postgres => format!("coalesce(jsonb_agg({distinct} {value}) FILTER (WHERE {value} IS NOT NULL), '[]')"),
        }
    }

    /// Keeps SQLite from using this column's index, so that it picks another index.
    pub(super) fn unindexed(self, column: &str) -> String {
        format!("{}{column}", if self == Sqlite { "+" } else { "" })
    }

    /// The join for `OPTIONAL MATCH`: a subquery that may read earlier tables, and gives one row of nulls if
    /// it matches nothing. Returns the join and its columns.
    pub(super) fn optional(self, alias: &str, columns: &[String], from: &str) -> (String, Vec<String>) {
        let indexes = 0..columns.len();
        match self {
            // SQLite has no `LATERAL`, but a table-valued function may read earlier tables.
            Sqlite => (
                format!(
                    " LEFT JOIN json_each((SELECT json_group_array(json_array({})) {from})) AS {alias}",
                    columns.join(", ")
                ),
                indexes.map(|index| format!("({alias}.value ->> {index})")).collect(),
            ),
            Postgres => {
                let named: Vec<String> =
                    columns.iter().enumerate().map(|(index, column)| format!("{column} AS c{index}")).collect();
                (
                    format!(" LEFT JOIN LATERAL (SELECT {} {from}) AS {alias} ON true", named.join(", ")),
                    indexes.map(|index| format!("{alias}.c{index}")).collect(),
                )
            }
        }
    }
}
