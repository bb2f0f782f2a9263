//! Traces reach a collector that wants them compressed, or over gRPC with TLS.

use std::io::Read;
use std::sync::mpsc;

use agentloop_tests::{Receiver, Scene};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest as Export, ExportTraceServiceResponse as Exported,
};
use prost::Message;
use tonic::codec::CompressionEncoding;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic::{Request, Response, Status};

use crate::queue::quick;
use crate::scene;

fn sending_to(endpoint: &str, protocol: &str) -> Scene {
    let mut scene = scene();
    for (name, value) in [
        ("ENDPOINT", endpoint),
        ("PROTOCOL", protocol),
        ("COMPRESSION", "gzip"),
    ] {
        let name = format!("OTEL_EXPORTER_OTLP_{name}");
        scene.env.insert(name, value.into());
    }
    scene
}

#[test]
fn traces_can_be_compressed() {
    let collector = Receiver::start(|_| (200, String::new()));
    sending_to(&collector.url, "http/protobuf").submit(quick());
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&*collector.requests()[0].body)
        .read_to_end(&mut unpacked)
        .unwrap();
    let export = Export::decode(&*unpacked).unwrap();
    assert!(!export.resource_spans.is_empty());
}

struct Collector(mpsc::Sender<Export>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(&self, request: Request<Export>) -> Result<Response<Exported>, Status> {
        self.0.send(request.into_inner()).unwrap();
        Ok(Response::new(Exported::default()))
    }
}

#[test]
fn traces_go_by_grpc_and_tls_only_to_a_trusted_collector() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let identity = Identity::from_pem(made.cert.pem(), made.signing_key.serialize_pem());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _on_runtime = runtime.enter();
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let endpoint = format!("https://{}", incoming.local_addr().unwrap());
    let (sender, exports) = mpsc::channel();
    let service =
        TraceServiceServer::new(Collector(sender)).accept_compressed(CompressionEncoding::Gzip);
    let tls = ServerTlsConfig::new().identity(identity);
    let server = Server::builder().tls_config(tls).unwrap();
    runtime.spawn(server.serve_with_incoming(service, incoming));

    let mut scene = sending_to(&endpoint, "grpc");
    scene.submit(quick());
    assert!(exports.try_recv().is_err());

    scene.write("trusted.pem", made.cert.pem());
    let trusted = scene.path("trusted.pem").into();
    scene.env.insert("SSL_CERT_FILE".into(), trusted);
    scene.submit(quick());
    assert!(!exports.try_recv().unwrap().resource_spans.is_empty());
}
