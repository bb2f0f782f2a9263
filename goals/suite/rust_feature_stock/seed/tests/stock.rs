use stock::{Stock, StockError};

fn shelf() -> Stock {
    let mut stock = Stock::default();
    stock.add("bolt", 5);
    stock.add("nut", 2);
    stock
}

#[test]
fn takes_an_order() {
    let mut stock = shelf();
    assert_eq!(stock.take(&[("bolt", 3)]), Ok(()));
    assert_eq!(stock.count("bolt"), Ok(2));
}

#[test]
fn reports_a_shortage() {
    assert_eq!(shelf().take(&[("nut", 3)]), Err(StockError::Short { item: "nut".into(), missing: 1 }));
}
