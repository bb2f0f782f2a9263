//! The secrets here are made up, and written in parts so that no scanner takes them for real.

use std::collections::BTreeSet;

use agentloop_tests::seeded;
use agentloop_text as text;
use proptest::prelude::*;

use crate::{Given, Replacement, Secrets, find, masks_in, splice_file};

fn random(length: usize) -> String {
    ["q8Zr2LmX", "9vT4bN7c", "W1yH5kD3"].concat().repeat(4)[..length].into()
}

fn found(text: &str) -> Vec<&str> {
    find(text).into_iter().map(|place| &text[place]).collect()
}

#[track_caller]
fn assert_found_in_each(forms: &[&str], secret: &str) {
    for form in forms {
        let text = form.replace('§', secret);
        assert_eq!(found(&text), [secret], "in {form}");
    }
}

#[test]
fn a_token_is_known_by_its_format_wherever_it_stands() {
    let tokens = [
        format!("sk_{}_{}", "live", random(24)),
        format!("gh{}_{}", "p", random(36)),
        format!("gh{}_{}", "p", random(31)),
        format!("sk-{}-api03-{}", "ant", random(50)),
        format!("xo{}-1234567890-{}", "xb", random(24)),
        format!("AK{}{}", "IA", "Q7ZR2LMX4VT5BN3C"),
        format!("S{}.{}.{}", "G", random(22), random(43)),
        format!("ey{0}{1}.ey{0}{1}.{2}", "J", random(21), random(43)),
    ];
    for token in tokens {
        assert_found_in_each(&["§", "payments = \"§\"\r\n", "ส่ง § แล้ว"], &token);
    }
}

#[test]
fn a_random_value_is_known_by_its_name() {
    let forms = [
        r#"{"Jwt": {"Key": "§"}}"#,
        r#"<add key="ApiKey" value="§" />"#,
        "<password>§</password>",
        "token = '§'",
        "const API_KEY: &str = \"§\";",
        "apiKey := `§`",
        "'api_key' => '§',",
        "os.environ.get(\"SHOP_TOKEN\", \"§\")",
        "config['SECRET_KEY'] = b'§'",
        "export AWS_SECRET_ACCESS_KEY=§\n",
        "https://api.test/v1?key=§&page=2",
        "AccountName=shop;AccountKey=§;EndpointSuffix=x",
        "Authorization: Basic §",
    ];
    assert_found_in_each(&forms, &random(32));
}

#[test]
fn a_password_is_known_by_its_place() {
    let in_connections = [
        "postgres://shop:§@db/shop",
        "\"mssql+pyodbc://sa:§@db:1433\"",
        "redis://:§@cache",
        "\"Server=db;User Id=sa;Password=§;Encrypt=true\"",
        "\"Host=db; Pwd=§\"",
    ];
    assert_found_in_each(&in_connections, "horse");
    let in_settings = [
        "  password: §\n",
        "spring.datasource.password=§",
        "\"SmtpPassword\": \"§\",",
        "jdbc:mysql://db/shop?user=a&password=§&ssl=1",
    ];
    assert_found_in_each(&in_settings, &["Summer", "2031!"].concat());
}

#[test]
fn code_and_stand_ins_are_left_alone() {
    for line in [
        "AccessToken = response.AccessToken2;",
        "private_key: Ed25519PrivateKey",
        "login(password=password2, secret=b64decode(raw))",
        "user.password = argon2_hash",
        "decode(token, \"secret\", leeway=5 * minutes)",
        "password = \"${DB_PASSWORD_2}\"",
        "password: $DB_PASSWORD2",
        "\"password\": \"Enter 8 characters or more\"",
        "api_key = \"your-api-key-123\"",
        "postgres://user:password@localhost:5432/db",
        "postgres://{user}:{password}@{host}",
        "http://localhost:8080?mail=a@b.test",
        "key = \"customerAddressLine2Label\"",
        "PublicKeyToken=b77a5c561934e089",
        "commit = \"5ea39570c1f2b6d8e4a7903b1c5d2e8f6a4b7c91\"",
        "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") { load_pkcs8_private_key(pem) }",
    ] {
        assert_eq!(found(line), [""; 0], "in {line}");
    }
}

#[test]
fn a_private_key_is_masked_line_by_line() {
    let line = random(64);
    for line_end in ["\n", "\r\n", "\\n", "\\n\" +\n    \""] {
        let begin = format!("-----BEGIN RSA {} KEY-----", "PRIVATE");
        let key = [&begin, &line, &line, "Zm9v==", "-----END RSA"].join(line_end);
        assert_eq!(found(&key), [&line, &line, "Zm9v=="], "with {line_end:?}");
    }
}

#[test]
fn a_known_secret_is_masked_without_its_name_and_a_harmless_value_only_in_output() {
    let mut given = Given::default();
    given.add_exposed_file("HOST=localhost\n");
    let found = BTreeSet::from(["Summer2031".to_owned(), "horse".to_owned()]);
    let secrets = Secrets::new("salt".into(), found, given).unwrap();
    let text = "a horse at localhost got Summer2031";
    assert!(
        secrets
            .hide(text)
            .starts_with("a horse at localhost got HIDDEN_")
    );
    assert!(
        secrets
            .hide_in_output(text)
            .starts_with("a horse at [secret] got HIDDEN_")
    );
}

fn pieces() -> impl Strategy<Value = Vec<&'static str>> {
    let pieces = [
        "password",
        "Key",
        "=",
        ": ",
        "\"",
        "\\",
        ";",
        "\n",
        "\r\n",
        " ",
        "ก",
        "😀",
        "://",
        "@",
        "a:",
        "q8Zr2LmX9vT4",
        "sk_",
        "Server=",
        "-----BEGIN ",
        "PRIVATE KEY-----",
        "-----END ",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..40)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_file_comes_back_from_its_masks_however_it_was_saved(pieces in pieces(), form in 0..4) {
        let written = pieces.concat() + "\npassword = 'Summer2031'";
        let with_bom = format!("\u{feff}{written}");
        let bytes: Vec<u8> = match form {
            0 => with_bom.into(),
            1 => with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            2 => with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => [&b"\xe0\xb8 \xa1\xef\xbf\xbd\xf0\x9f\n"[..], written.as_bytes()].concat(),
        };
        let secrets = Secrets::default();
        let real = text::decode(&bytes).unwrap().text;
        let masked_bytes = secrets.hide_in_file(&bytes).unwrap();
        let masked = text::decode(&masked_bytes).unwrap().text;
        prop_assert_eq!(&masked, &secrets.hide(&real));
        prop_assert_eq!(masked.lines().count(), real.lines().count());
        prop_assert!(!masked.contains("Summer2031"));

        let pairs = masks_in(&masked).into_iter().zip(find(&real));
        let back: Vec<_> = pairs
            .map(|(place, secret)| Replacement { place, with: real[secret].into() })
            .collect();
        prop_assert_eq!(splice_file(&masked_bytes, &masked, &back), bytes.clone());
    }
}
