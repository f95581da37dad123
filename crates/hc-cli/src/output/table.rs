use super::{Printer, Text, bold};

const GAP: usize = 2;
/// No column is cut to less than this, or than its heading.
const NARROWEST: usize = 10;

/// Aligned columns that fit the terminal. A column with nothing in it is left out.
pub(crate) struct Table {
    rows: Vec<Vec<Text>>,
    column_of_ids: Option<usize>,
}

impl Table {
    pub(crate) fn new(headings: impl IntoIterator<Item = impl std::fmt::Display>) -> Self {
        Self {
            rows: vec![headings.into_iter().map(|heading| bold(heading).on_one_line()).collect()],
            column_of_ids: None,
        }
    }

    /// Ids differ at their end, so this column is cut at its start.
    pub(crate) fn with_ids_in(self, column: usize) -> Self {
        Self { column_of_ids: Some(column), ..self }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = Text>) {
        self.rows.push(cells.into_iter().map(Text::on_one_line).collect());
    }

    pub(crate) fn print(self, printer: Printer) {
        let widths = self.widths(room());
        for row in self.rows {
            let mut line = Text::default();
            let mut owed = 0;
            for (column, cell) in row.into_iter().enumerate().filter(|(column, _)| widths[*column] > 0) {
                let width = widths[column];
                let cell =
                    if self.column_of_ids == Some(column) { cell.cut_start_to(width) } else { cell.cut_to(width) };
                let used = cell.width();
                // Padding is paid only before more text, so that no line ends in spaces.
                if used > 0 {
                    line = line.then(" ".repeat(std::mem::take(&mut owed))).then(cell);
                }
                owed += width.saturating_sub(used) + GAP;
            }
            printer.line(line);
        }
    }

    fn widths(&self, room: usize) -> Vec<usize> {
        let widths = (0..self.rows[0].len()).map(|column| {
            let widest = self.rows[1..].iter().map(|row| row[column].width()).max().unwrap_or(0);
            if widest == 0 { 0 } else { widest.max(self.rows[0][column].width()).min(room) }
        });
        let mut widths: Vec<usize> = widths.collect();
        let total =
            |widths: &[usize]| widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>();
        for _ in room.saturating_add(GAP)..total(&widths) {
            if let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > NARROWEST) {
                *widest -= 1;
            }
        }
        widths
    }
}

/// `COLUMNS`, else the terminal's width. A pipe has no limit.
fn room() -> usize {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|columns| *columns > 0);
    let measured = || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0));
    stated.or_else(measured).unwrap_or(usize::MAX)
}
