//! What holds for any remote's address, and any text for a forge. `tests/fuzz` looks for exceptions.

use std::sync::LazyLock;

use regex::Regex;

use crate::address::{Address, without_login};
use crate::inert;

pub fn check(written: &str) {
    if let Some(address) = Address::parse(written) {
        assert_eq!(
            (address.page.username(), address.page.password()),
            ("", None)
        );
        if let Some((site, _)) = address.site_and_repository() {
            assert_eq!(site.origin(), address.page.origin());
        }
        if let Some(page) = address.page_for_new_request("a&b") {
            assert!(page.query_pairs().any(|(_, branch)| branch == "a&b"));
        }
    }
    let shown = without_login(written);
    assert_eq!(without_login(&shown), shown);

    static ACTIVE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"@[a-zA-Z0-9]|[#!][0-9]|://|www\.|[<\[]").unwrap());
    let quotation = inert::quotation(written, 500);
    assert!(quotation.lines().all(|line| line.starts_with("> ")));
    let inline = inert::inline(written, 500);
    assert!(!inline.contains('\n'));
    for markdown in [quotation, inline] {
        assert!(
            !ACTIVE.is_match(&markdown.replace("&#9", "&")),
            "{markdown}"
        );
    }
}

#[test]
fn it_holds_for_an_address_with_a_login() {
    check("https://me:token@gitlab.example.com/shop/cart.git");
}
