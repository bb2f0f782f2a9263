pub fn parse_address(text: &str) -> Result<(&str, u16), String> {
    let (host, port) = text.rsplit_once(':').ok_or("expected host:port")?;
    if host.is_empty() {
        return Err("the host is empty".to_string());
    }
    match port.parse() {
        Ok(number) if number > 0 => Ok((host, number)),
        _ => Err(format!("bad port {port:?}")),
    }
}
