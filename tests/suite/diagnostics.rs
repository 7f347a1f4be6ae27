//! Seeing what runs: `describe`, and the `tracing` spans.

use std::sync::{Arc, Mutex};

use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// Collects the names of spans.
struct Names(Arc<Mutex<Vec<&'static str>>>);

impl<S: tracing::Subscriber> Layer<S> for Names {
    fn on_new_span(&self, span: &tracing::span::Attributes, _: &tracing::Id, _: Context<S>) {
        self.0.lock().unwrap().push(span.metadata().name());
    }
}

tests! {
    fn the_description_names_the_device(device) {
        let text = device.describe();
        let gpu_only = if device.is_cuda() { &["NVRTC: 1", "sm_", "kernel cache: "][..] } else { &[] };
        for part in [env!("CARGO_PKG_VERSION"), device.name(), "driver: ", "memory: "].iter().chain(gpu_only) {
            assert!(text.contains(part), "{part:?} is not in: {text}");
        }
    }

    #[gpu_only]
    #[alone]
    fn copies_and_launches_have_spans(device) {
        let names = Arc::default();
        let subscriber = tracing_subscriber::registry().with(Names(Arc::clone(&names)));
        tracing::subscriber::with_default(subscriber, || ((device.array(&[1_u16; 99], [99])? * 3) ^ 5).eval()?.to_vec())?;
        let mut names = names.lock().unwrap().clone();
        // The kernel may be on disk already.
        names.retain(|&name| name != "compile");
        assert_eq!(names, ["upload", "load", "launch", "download"]);
    }
}
