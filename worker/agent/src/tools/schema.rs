//! Writing a tool's schema. Every word of it is sent with every job, so each is kept short.

use agentloop_models::ToolSpec;
use serde_json::{Map, Value, json};

pub struct Schema {
    name: &'static str,
    description: String,
    properties: Map<String, Value>,
    required: Vec<&'static str>,
}

impl Schema {
    pub fn new(name: &'static str, description: impl Into<String>) -> Self {
        Self {
            name,
            description: description.into(),
            properties: Map::new(),
            required: Vec::new(),
        }
    }

    /// Arguments that are required text.
    pub fn needs(mut self, names: &[&'static str]) -> Self {
        for name in names {
            self.required.push(name);
            self = self.takes(name, "string");
        }
        self
    }

    /// An optional argument of a JSON type. An array holds text.
    pub fn takes(mut self, name: &str, kind: &str) -> Self {
        let mut property = json!({"type": kind});
        if kind == "array" {
            property["items"] = json!({"type": "string"});
        }
        self.properties.insert(name.into(), property);
        self
    }

    pub fn spec(self) -> ToolSpec {
        let parameters =
            json!({"type": "object", "properties": self.properties, "required": self.required});
        ToolSpec {
            name: self.name,
            description: self.description,
            parameters,
        }
    }
}
