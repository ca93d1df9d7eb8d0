//! Turns typed handlers into jsonrpsee methods, and describes them in OpenRPC.

use std::sync::Arc;

use jsonrpsee::RpcModule;
use jsonrpsee::types::{ErrorObjectOwned, Params};
use lab_protocol::{Call, Envelope, Error, ErrorKind, Result};
use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::connection::Caller;
use crate::core::{Core, Key, Request};

const ENVELOPE: [&str; 3] = ["request_id", "context", "stream"];

/// Sees each request before its handler does.
type Before = dyn Fn(&Request) + Send + Sync;

/// A call whose parameters have been read.
type Ready = Box<dyn FnOnce(&Request) -> Result<Box<RawValue>>>;
/// Reads a method's parameters. Only this is compiled once for each method.
type Reader = dyn Fn(Value) -> Result<Ready> + Send + Sync;

pub struct Methods {
    module: RpcModule<Core>,
    descriptions: Vec<fn(&mut SchemaGenerator) -> Value>,
    before: Arc<Before>,
}

impl Methods {
    pub fn new(core: &Arc<Core>, before: impl Fn(&Request) + Send + Sync + 'static) -> Self {
        Self {
            module: RpcModule::from_arc(core.clone()),
            descriptions: Vec::new(),
            before: Arc::new(before),
        }
    }

    pub(super) fn into_module(self) -> RpcModule<Core> {
        let Self {
            mut module,
            descriptions,
            ..
        } = self;
        module
            .register_method("rpc.discover", move |_, _, _| document(&descriptions))
            .expect("a new name");
        module
    }

    /// Adds a method that needs the state of `job`.
    pub fn add_for<J: Send + Sync + 'static, C: Call>(
        &mut self,
        job: &Arc<J>,
        handler: fn(&J, &Request, C) -> Result<C::Reply>,
    ) {
        let job = job.clone();
        self.add(move |request, call| handler(&job, request, call));
    }

    /// Adds a method. Its handler runs on a thread of its own and may block.
    pub fn add<C: Call>(
        &mut self,
        handler: impl Fn(&Request, C) -> Result<C::Reply> + Send + Sync + 'static,
    ) {
        self.descriptions.push(describe::<C>);
        let handler = Arc::new(handler);
        let read = move |own| -> Result<Ready> {
            let (call, handler) = (parse::<C>(own)?, handler.clone());
            Ok(Box::new(move |request| {
                Ok(to_raw_value(&handler(request, call)?)?)
            }))
        };
        self.add_blocking(C::METHOD, Box::new(read));
    }

    fn add_blocking(&mut self, method: &'static str, read: Box<Reader>) {
        let steps = Arc::new((self.before.clone(), read));
        let added = self
            .module
            .register_async_method(method, move |params, core, _| {
                let steps = steps.clone();
                async move {
                    let caller = Caller::current();
                    if core.store.is_gone() {
                        core.life.stop(false);
                    }
                    let work = core.life.begin_work().map_err(to_wire)?;
                    let answer = tokio::task::spawn_blocking(move || {
                        let _work = work;
                        answer(core, caller, method, &params, &*steps.0, &*steps.1)
                    });
                    let panicked = |_| {
                        Error::failed(format!("Lab has a bug: {method} panicked"))
                            .hint("see the log")
                    };
                    let answer = answer.await.map_err(panicked).flatten();
                    if let Err(error) = &answer
                        && error.kind == ErrorKind::Failed
                    {
                        // The message is the caller's alone: it can quote a user's file or a program's output.
                        tracing::warn!(method, "a call failed");
                    }
                    answer.map_err(to_wire)
                }
            });
        added.expect("each method has its own name");
    }

    /// Adds a method that never blocks, and so answers however busy the daemon is.
    pub fn add_instant<C: Call>(&mut self, handler: fn(&Core, C) -> C::Reply)
    where
        C::Reply: Clone,
    {
        self.descriptions.push(describe::<C>);
        let added = self
            .module
            .register_method(C::METHOD, move |params, core, _| {
                split(&params)
                    .and_then(|(_, own)| parse(own))
                    .map(|call| handler(core, call))
                    .map_err(to_wire)
            });
        added.expect("each method has its own name");
    }
}

fn answer(
    core: Arc<Core>,
    caller: Caller,
    method: &'static str,
    params: &Params,
    before: &Before,
    read: &Reader,
) -> Result<Box<RawValue>> {
    let (envelope, own) = split(params)?;
    let key = envelope
        .request_id
        .map(|id| Key::claim(id, method, own.clone()))
        .transpose()?;
    let folder = own["project"]
        .as_str()
        .or(own["dir"].as_str())
        .unwrap_or(".")
        .into();
    let call = read(own)?;
    if let Some(key) = &key
        && let Some(reply) = core.store.read(|db| key.earlier_reply(db))?
    {
        return Ok(to_raw_value(&reply)?);
    }
    let mut request = Request::internal(&core, envelope.context.unwrap_or_default());
    (request.key, request.folder) = (key, folder);
    if envelope.stream {
        request.cancel = caller.hung_up.child_token();
        request.listener = Some(Box::new(move |progress| caller.notify(progress)));
    }
    before(&request);
    call(&request)
}

/// Separates the parameters that every method takes from the method's own.
fn split(params: &Params) -> Result<(Envelope, Value)> {
    let mut own = match serde_json::from_str(params.as_str().unwrap_or("null")) {
        Ok(Value::Object(own)) => own,
        Ok(Value::Null) => Map::new(),
        Ok(Value::Array(list)) if list.is_empty() => Map::new(),
        Ok(_) => {
            return Err(
                Error::invalid("parameters go by name").hint("send `params` as a JSON object")
            );
        }
        Err(error) => return Err(Error::invalid(format!("unreadable parameters: {error}"))),
    };
    let shared = ENVELOPE
        .iter()
        .filter_map(|name| own.shift_remove_entry(*name))
        .collect();
    let envelope = serde_json::from_value(Value::Object(shared))
        .map_err(|error| Error::invalid(format!("bad request_id, context or stream: {error}")))?;
    Ok((envelope, Value::Object(own)))
}

fn parse<C: Call>(own: Value) -> Result<C> {
    serde_json::from_value(own).map_err(|error| {
        Error::invalid(format!("bad parameters for {}: {error}", C::METHOD))
            .hint("`lab rpc rpc.discover` lists every method's parameters")
    })
}

fn to_wire(error: Error) -> ErrorObjectOwned {
    ErrorObjectOwned::owned(error.kind.rpc_code(), error.message.clone(), Some(error))
}

fn describe<C: Call>(schemas: &mut SchemaGenerator) -> Value {
    description(
        schemas,
        C::METHOD,
        C::json_schema,
        SchemaGenerator::subschema_for::<C::Reply>,
    )
}

fn description(
    schemas: &mut SchemaGenerator,
    method: &str,
    call: fn(&mut SchemaGenerator) -> Schema,
    reply: fn(&mut SchemaGenerator) -> Schema,
) -> Value {
    let own = call(schemas).to_value();
    let shared = <Envelope as schemars::JsonSchema>::json_schema(schemas).to_value();
    let mut params = Vec::new();
    for object in [&own, &shared] {
        for (name, schema) in object["properties"].as_object().into_iter().flatten() {
            let required = object["required"]
                .as_array()
                .is_some_and(|names| names.contains(&json!(name)));
            params.push(json!({"name": name, "required": required, "schema": schema}));
        }
    }
    params.sort_by_key(|param| param["required"] == false);
    json!({
        "name": method,
        "description": own["description"].as_str().unwrap_or_default(),
        "paramStructure": "by-name",
        "params": params,
        "result": {"name": "reply", "schema": reply(schemas)},
    })
}

fn document(descriptions: &[fn(&mut SchemaGenerator) -> Value]) -> Value {
    let settings =
        SchemaSettings::draft07().with(|s| s.definitions_path = "/components/schemas".into());
    let mut schemas = settings.into_generator();
    let methods: Vec<Value> = descriptions
        .iter()
        .map(|describe| describe(&mut schemas))
        .collect();
    json!({
        "openrpc": "1.3.2",
        "info": {"title": "Lab", "version": lab_protocol::VERSION, "license": {"name": env!("CARGO_PKG_LICENSE")}},
        "methods": methods,
        "components": {"schemas": schemas.take_definitions(true)},
    })
}
