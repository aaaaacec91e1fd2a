//! Measures recall through `memory import` and `memory search`, for the stories and the benchmarks.

use serde_json::Value;

use crate::{Home, repository};

pub struct Question {
    pub text: String,
    /// The ids of the entries that answer it.
    pub evidence: Vec<String>,
}

/// Household notes in Russian, with questions about them. Both were written and labelled by a model.
///
/// `kind` is `questions`, or `inOtherWords` for those that share no word with their note.
pub fn russian_set(kind: &str) -> (Vec<Value>, Vec<Question>) {
    let text = std::fs::read_to_string(repository().join("tests/data/memory-ru.jsonl")).unwrap();
    let rows: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
    let questions = rows.iter().flat_map(|row| {
        let evidence = vec![row["id"].as_str().unwrap().to_owned()];
        let asked: Vec<String> = serde_json::from_value(row[kind].clone()).unwrap();
        asked.into_iter().map(move |text| Question { text, evidence: evidence.clone() })
    });
    (rows.iter().map(|row| serde_json::json!({"id": row["id"], "text": row["text"]})).collect(), questions.collect())
}

pub async fn import(home: &Home, space: &str, records: &[Value]) {
    let file = home.write("import.jsonl", records.iter().map(|record| format!("{record}\n")).collect::<String>());
    // Embeddings may take longer than the deadline of an ordinary command.
    let done = home.command(&["memory", "import", file.to_str().unwrap(), "--space", space]).output().await.unwrap();
    assert!(done.status.success() && done.stderr.is_empty(), "{done:?}");
}

/// For each question, the share of its evidence among the first five results, and among the first ten.
pub async fn recalls(home: &Home, space: &str, questions: &[Question]) -> Vec<[f64; 2]> {
    let mut recalls = Vec::new();
    for Question { text, evidence } in questions {
        let found = home.cli(&["memory", "search", "--space", space, "--json", "--", text]).await.json();
        let is_evidence = |entry: &&Value| evidence.iter().any(|id| entry["id"] == *id);
        let among = |first| found.as_array().unwrap().iter().take(first).filter(is_evidence).count() as f64;
        recalls.push([5, 10].map(|first| among(first) / evidence.len() as f64));
    }
    recalls
}

/// In percent.
pub fn mean(recalls: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|at| 100.0 * recalls.iter().map(|recall| recall[at]).sum::<f64>() / recalls.len() as f64)
}
