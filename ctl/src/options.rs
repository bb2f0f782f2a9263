//! Options that several commands share.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use agentloop_coordinator::WebUrl;
use agentloop_worker::{
    Effort, HostOptions, LimitOptions, ModelOptions, Provider, ToolForm, Wanted, WantedEngine,
};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};

#[derive(Args, Clone)]
#[command(next_help_heading = "Model")]
pub struct ModelArgs {
    /// Your logged-in Claude Code, the Anthropic API (ANTHROPIC_API_KEY), or an OpenAI-compatible
    /// server (OPENAI_API_KEY)
    #[arg(long, default_value = "claude-cli")]
    #[arg(value_parser = one_of::<Provider>(&["claude-cli", "anthropic", "openai"]))]
    pub provider: Provider,
    /// The model that edits [default: Sonnet; none for openai]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// A cheaper model to start each job with. --model takes over when the job stalls
    #[arg(long, value_name = "NAME")]
    first_model: Option<String>,
    /// The model that answers questions [default: Opus for claude-cli, else --model]
    #[arg(long, value_name = "NAME")]
    advisor_model: Option<String>,
    /// Leave every question for a person
    #[arg(long)]
    no_advisor: bool,
    /// The provider's address. It ends in /v1 for openai only [default: ANTHROPIC_BASE_URL or
    /// OPENAI_BASE_URL, else the vendor's]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Claude Code's program [default: found on PATH or in ~/.local/bin]
    #[arg(long, value_name = "PATH")]
    claude: Option<PathBuf>,
    /// Let Claude Code use ANTHROPIC_API_KEY in place of your login
    #[arg(long)]
    use_api_key: bool,
    /// Go on past your Claude plan's limit, at the price of extra usage
    #[arg(long)]
    allow_extra_usage: bool,
    /// How long a reply may make no progress [default: 180 in the midst of text, else 600]
    #[arg(long, value_name = "N", value_parser = seconds)]
    stall_seconds: Option<Duration>,
    /// The longest reply, with its thinking [default: 64000 for anthropic, 32000 for openai, and
    /// more if thinking needs it]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_output_tokens: Option<u32>,
    /// The most that the model can be sent [default: 200000; 128000 for openai]
    #[arg(long, value_name = "TOKENS", value_parser = value_parser!(u32).range(1000..))]
    context_window: Option<u32>,
    /// How the model is offered its tools: as calls, or as tags in its text
    #[arg(long, default_value = "native", value_name = "FORM")]
    #[arg(value_parser = one_of::<ToolForm>(&["native", "text"]))]
    tools: ToolForm,
    /// How long the model thinks [default: the provider's]
    #[arg(long, value_name = "LEVEL")]
    #[arg(value_parser = one_of::<Effort>(&["low", "medium", "high", "xhigh", "max"]))]
    effort: Option<Effort>,
}

impl From<ModelArgs> for ModelOptions {
    fn from(args: ModelArgs) -> Self {
        Self {
            provider: args.provider,
            model: args.model,
            first_model: args.first_model,
            advisor_model: args.advisor_model,
            no_advisor: args.no_advisor,
            base_url: args.base_url,
            claude: args.claude,
            use_api_key: args.use_api_key,
            allow_extra_usage: args.allow_extra_usage,
            stall: args.stall_seconds,
            max_output_tokens: args.max_output_tokens,
            context_window: args.context_window,
            tools: args.tools,
            effort: args.effort,
            replay: None,
        }
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "This machine")]
pub struct HostArgs {
    /// What `python` means in a spec [default: found on PATH]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// Give commands this environment variable too
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pass_env: Vec<String>,
    /// Let checks read this from the sandbox
    #[arg(long, value_name = "PATH")]
    sandbox_read: Vec<PathBuf>,
    /// Insist on a sandbox, or on one mechanism, or with `process` give a model's code your own
    /// rights [default: the best that the system allows]
    #[arg(long, value_parser = one_of::<Wanted>(&["sandbox", "landlock", "srt", "process"]))]
    isolation: Option<Wanted>,
    /// The memory that a command may use [default: three quarters of the machine's]
    #[arg(long, value_name = "MB", value_parser = value_parser!(u32).range(1..))]
    memory_limit: Option<u32>,
    /// The processes that a command may have at once [default: 64 for each core, and at least 1000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    process_limit: Option<u32>,
    /// The disk space that a command may take [default: half of the disk, and never the last of it]
    #[arg(long, value_name = "MB", value_parser = value_parser!(u32).range(1..))]
    disk_limit: Option<u32>,
    /// What runs a spec's "image" [default: the first of podman and docker that answers]
    #[arg(long, value_parser = one_of::<WantedEngine>(&["podman", "docker", "none"]))]
    engine: Option<WantedEngine>,
    /// Offer this to specs that ask for it in requires.labels
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub label: Vec<String>,
}

impl From<HostArgs> for HostOptions {
    fn from(args: HostArgs) -> Self {
        Self {
            python: args.python,
            pass_env: args.pass_env,
            sandbox_read: args.sandbox_read,
            isolation: args.isolation,
            engine: args.engine,
            limits: LimitOptions {
                memory_mb: args.memory_limit,
                processes: args.process_limit,
                disk_mb: args.disk_limit,
            },
        }
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Queue")]
pub struct PolicyArgs {
    /// Model calls that all jobs together may make in a day
    #[arg(long, value_name = "CALLS", default_value_t = 300)]
    pub daily_cap: u32,
    /// Dollars that all jobs together may spend in a day
    #[arg(long, value_name = "USD", value_parser = above_zero)]
    pub daily_cost_cap: Option<f64>,
    /// Whose midnight resets the caps, such as Asia/Bangkok [default: this machine's]
    #[arg(long, value_name = "ZONE", value_parser = time_zone)]
    pub time_zone: Option<String>,
    /// The longest that a finished file waits in the inbox
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    pub poll: Duration,
    /// How long a silent worker keeps its jobs
    #[arg(long, value_name = "N", default_value = "60", value_parser = seconds)]
    pub lease_seconds: Duration,
    /// Let other machines connect here, over TLS, such as 0.0.0.0:7700
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub listen: Option<SocketAddr>,
    /// Where the web page listens, for plain HTTP. Port 0 is the last one used, or any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = address)]
    pub web: SocketAddr,
    /// Where browsers reach the page, such as https://loop.example.com. Links start with it
    #[arg(long, value_name = "URL")]
    pub web_url: Option<WebUrl>,
    /// A TLS proxy or a VPN protects the page, so it may take plain HTTP from other machines
    #[arg(long)]
    pub web_protected: bool,
    /// Also serve Prometheus metrics here, without a token
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub metrics: Option<SocketAddr>,
}

/// Takes only these names, and lists them in the help.
pub fn one_of<T>(names: &[&'static str]) -> impl TypedValueParser<Value = T> + use<T>
where
    T: FromStr + Clone + Send + Sync + 'static,
    T::Err: Into<Box<dyn std::error::Error + Send + Sync>>,
{
    PossibleValuesParser::new(names.to_vec()).try_map(|name| name.parse::<T>())
}

pub fn above_zero(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        Ok(number) if number > 0.0 && number < 1e9 => Ok(number),
        _ => Err("give a number above 0"),
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = above_zero(text)?;
    Ok(Duration::from_secs_f64(seconds.max(0.01)))
}

fn time_zone(name: &str) -> Result<String, &'static str> {
    match jiff::tz::TimeZone::get(name) {
        Ok(_) => Ok(name.into()),
        Err(_) => Err("give a zone's name, such as Asia/Bangkok or UTC"),
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    const FIX: &str = "give HOST:PORT, such as 0.0.0.0:7700";
    let mut found = text.to_socket_addrs().map_err(|_| FIX)?;
    found.next().ok_or(FIX)
}
