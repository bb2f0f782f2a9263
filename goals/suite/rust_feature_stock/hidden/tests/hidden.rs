use stock::{Stock, StockError};

fn shelf() -> Stock {
    let mut stock = Stock::default();
    stock.add("bolt", 5);
    stock.add("nut", 2);
    stock
}

#[test]
fn takes_all_or_nothing() {
    let mut stock = shelf();
    assert_eq!(stock.take(&[("bolt", 1), ("pin", 1)]), Err(StockError::Unknown("pin".into())));
    assert_eq!(stock.take(&[("bolt", 4), ("bolt", 1)]), Ok(()));
    assert_eq!(stock.count("bolt"), Ok(0));
}

#[test]
fn adds_up_lines_and_reports_the_first() {
    let error = shelf().take(&[("nut", 1), ("bolt", 9), ("nut", 2), ("nut", 4)]).unwrap_err();
    assert_eq!(error.to_string(), "nut: 5 short");
}
