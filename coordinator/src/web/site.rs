//! What every handler of the page is given.

use std::sync::Arc;

use axum::extract::State;

use crate::exposure::Exposure;
use crate::parts::Parts;
use crate::web::once::Once;

pub struct Site {
    pub parts: Arc<Parts>,
    pub exposure: Exposure,
    pub once: Once,
}

pub type OnSite = State<Arc<Site>>;
