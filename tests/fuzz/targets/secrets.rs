//! Finding secrets in a file, masking them and putting them back.
#![no_main]

use agentloop_project::{Content, Edits, Project, unmask};
use agentloop_secrets::{Given, Secrets, find};
use agentloop_spec::RelPath;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(decoded) = agentloop_text::decode(bytes) else {
        return;
    };
    let text = &*decoded.text;
    let places = find(text);
    assert!(places.is_sorted_by(|first, next| first.end <= next.start));
    if places.is_empty() {
        return;
    }
    let secrets = Secrets::default();
    assert_eq!(secrets.hide(text).lines().count(), text.lines().count());
    let in_file = secrets.hide_in_file(bytes).unwrap();
    assert_eq!(
        agentloop_text::decode(&in_file).unwrap().text,
        secrets.hide(text)
    );
    comes_back_whole(bytes);
    is_kept_out_of_output(text);
});

fn comes_back_whole(bytes: &[u8]) {
    let path = RelPath::portable("settings").unwrap();
    let mut project = Project::in_memory([]).unwrap();
    project.set(path.clone(), Some(Content::file(bytes)));
    let unmasked = unmask(&project, &project.masked().edits).unwrap();
    assert_eq!(unmasked.misuses.get(&path), None);
    assert_eq!(
        unmasked.changes,
        Edits::from([(path, Some(Content::file(bytes)))])
    );
}

fn is_kept_out_of_output(exposed: &str) {
    let mut given = Given::default();
    given.add_exposed_file(exposed);
    let secrets = Secrets::new("salt".into(), [].into(), given).unwrap();
    let shown = secrets.hide_in_output(exposed);
    for place in find(exposed) {
        let secret = &exposed[place];
        let is_telling = secret.len() >= 8 && !secret.to_lowercase().contains("ecret");
        assert!(!is_telling || !shown.contains(secret), "{shown}");
    }
}
