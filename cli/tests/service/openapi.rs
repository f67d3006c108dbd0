//! Holds the OpenAPI description against what the routes really answer, and against the manual.

use std::collections::BTreeSet;
use std::io::Read;

use ureq::unversioned::multipart::{Form, Part};

use super::*;
use crate::support::root;

struct Api<'a> {
    service: &'a Service,
    token: String,
    description: Value,
    called: BTreeSet<String>,
}

impl Api<'_> {
    /// Checks that the answer has this status, and is as described. Returns its JSON values.
    #[track_caller]
    fn call(
        &mut self,
        route: &str,
        (id, rest): (&str, &str),
        body: &[u8],
        status: u16,
    ) -> Vec<Value> {
        let (method, path) = route.split_once(' ').unwrap();
        let (query, headers) = rest.split_once('|').unwrap_or((rest, ""));
        let url = format!(
            "{}{}{query}",
            self.service.url,
            path.replace("{id}", id).replace("{index}", id)
        );
        let request = ureq::http::Request::builder().method(method).uri(url);
        let headers = headers.split('|').filter_map(|header| header.split_once(": "));
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        let request = request.header("authorization", format!("Bearer {}", self.token)).body(body);
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = agent.allow_non_standard_methods(true).build().new_agent();
        let (head, mut body) = agent.run(request.unwrap()).unwrap().into_parts();
        let body = body.read_to_vec().unwrap();
        assert_eq!(head.status, status, "{route}: {}", String::from_utf8_lossy(&body));
        self.called.insert(route.into());

        let responses = &self.description["paths"][path][method.to_lowercase()]["responses"];
        let response =
            [status.to_string(), format!("{}XX", status / 100)].map(|it| responses.get(it));
        let response = response[0].or(response[1]).unwrap_or_else(|| panic!("{route}: {status}"));
        let Some(kind) = head.headers.get("content-type") else {
            assert!(body.is_empty() && response["content"].is_null(), "{route}");
            return Vec::new();
        };
        let kind = kind.to_str().unwrap().split(';').next().unwrap();
        let schema = &response["content"][kind]["schema"];
        assert!(!schema.is_null(), "{route} answers with {kind}");
        if !kind.ends_with("json") {
            return Vec::new();
        }
        let values = serde_json::Deserializer::from_slice(&body).into_iter().map(Result::unwrap);
        values.inspect(|value| assert!(self.fits(value, schema), "{route}: {value}")).collect()
    }

    /// Unlike a validator, this also rejects a field that is not described.
    fn fits(&self, value: &Value, schema: &Value) -> bool {
        let fields = || value.as_object().into_iter().flat_map(|object| object.keys());
        self.described(value, schema).is_some_and(|known| fields().all(|name| known.contains(name)))
    }

    /// The fields of a value that a schema names, if the value is valid.
    fn described(&self, value: &Value, schema: &Value) -> Option<Vec<String>> {
        let list = |name: &str| schema[name].as_array().into_iter().flatten();
        if let Some(target) = schema["$ref"].as_str() {
            return self.described(value, self.description.pointer(&target[1..]).unwrap());
        }
        if schema["oneOf"].is_array() {
            return list("oneOf").find_map(|one| self.described(value, one));
        }
        let kind = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if !number.is_f64() => "integer",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        let properties = schema["properties"].as_object().into_iter().flatten();
        let is_valid = (schema["type"].is_null()
            || schema["type"] == kind
            || list("type").any(|it| it == kind))
            && (schema["enum"].is_null() || list("enum").any(|it| it == value))
            && list("required").all(|name| value.get(name.as_str().unwrap()).is_some())
            && value.as_array().into_iter().flatten().all(|it| self.fits(it, &schema["items"]))
            && properties
                .clone()
                .all(|(name, of)| value.get(name).is_none_or(|it| self.fits(it, of)));
        let parts =
            list("allOf").map(|part| self.described(value, part)).collect::<Option<Vec<_>>>()?;
        is_valid.then(|| properties.map(|(name, _)| name.clone()).chain(parts.concat()).collect())
    }
}

#[test]
fn every_route_answers_as_it_is_described() {
    let service = Service::start(&[]);
    let description: Value =
        serde_json::from_str(&http::get(&service, "/openapi.json", None).1).unwrap();
    let ada = service.tenant("ada", &[]);
    let mut api =
        Api { service: &service, token: ada.token.clone(), description, called: BTreeSet::new() };
    let body = format!(r#"{PUT} put("made", "x"); fopen("../out", "r"); puts("\xff"); {WAIT}"#);
    let module = fs::read(service.scratch.program("all", &body)).unwrap();
    let form = Form::new().text("spec", r#"{"live_input": true, "trace": true}"#);
    let (mut form, mut body) = (form.part("module", Part::bytes(&module)), Vec::new());
    form.read_to_end(&mut body).unwrap();
    let headers = format!(
        "|content-type: multipart/form-data; boundary={}|idempotency-key: one",
        form.boundary()
    );

    let job = api.call("POST /v1/jobs", ("", &headers), &body, 201).remove(0);
    let (id, none) = (job["id"].as_str().unwrap(), &b""[..]);
    assert_eq!(
        api.call("POST /v1/jobs", ("", &format!("{headers}|expect: 100-continue")), &body, 200)[0]
            ["id"],
        id
    );
    eventually(|| {
        fs::read_to_string(service.state().join("jobs").join(id).join("log"))
            .unwrap()
            .contains("reading")
    });
    api.call("DELETE /v1/jobs/{id}", (id, ""), none, 409);
    api.call("POST /v1/jobs/{id}/input", (id, ""), b"text", 204);
    let log = api.call("GET /v1/jobs/{id}/log", (id, ""), none, 200);
    let kinds: BTreeSet<_> = log.iter().map(|event| event["kind"].as_str().unwrap()).collect();
    assert_eq!(Vec::from_iter(kinds), ["end", "notice", "output", "reading"]);
    assert_eq!(
        api.call("GET /v1/jobs", ("", "?count=5"), none, 200)[0].as_array().unwrap().len(),
        1
    );
    for (route, query, status) in [
        ("POST /v1/jobs", "", 400),
        ("GET /v1/jobs", "?count=many", 400),
        ("GET /v1/jobs/{id}", "", 200),
        ("GET /v1/jobs/{id}/files", "", 200),
        ("GET /v1/jobs/{id}/file", "?path=made", 200),
        ("GET /v1/jobs/{id}/file", "?path=other", 404),
        ("GET /v1/jobs/{id}/trace", "", 200),
        ("GET /v1/jobs/{id}/trace", "?node=1", 404),
        ("POST /v1/jobs/{id}/cancel", "", 200),
        ("DELETE /v1/jobs/{id}", "", 204),
        ("GET /v1/jobs/{id}", "", 404),
        ("GET /v1/tenant", "", 200),
        ("GET /healthz", "", 200),
        ("GET /metrics", "", 200),
        ("GET /relay", "", 400),
        ("GET /node/{index}", "", 401),
        ("GET /node/relay", "", 401),
    ] {
        api.call(route, (id, query), none, status);
    }

    let manual = fs::read_to_string(root().join("docs/submitting.md")).unwrap();
    for (path, methods) in api.description["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let route = format!("{} {path}", method.to_uppercase());
            assert!(api.called.contains(&route), "{route} is not tried");
            let is_in_manual = manual.contains(&format!("`{}", route.replace("{id}", "ID")));
            assert!(is_in_manual || !path.starts_with("/v1"), "the manual lacks {route}");
        }
    }
}
