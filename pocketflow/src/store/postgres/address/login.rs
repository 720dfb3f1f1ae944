//! Who connects, and the settings that are the same for every host.

use std::path::PathBuf;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, TargetSessionAttrs};

use super::environment::Environment;
use super::hosts::Host;
use super::parameters::Parameters;
use super::passfile;

pub(super) struct Login {
    config: Config,
    password_file: Option<PathBuf>,
}

impl Login {
    pub(super) fn new(parameters: &Parameters, environment: &Environment) -> Result<Self, String> {
        let mut config = Config::new();
        let user = parameters.text("user").or(environment.user.as_deref());
        let user = user.ok_or("`user` is needed, since this process's user has no name")?;
        config
            .user(user)
            .dbname(parameters.text("dbname").unwrap_or(user));
        let name = parameters.text("application_name");
        let name = name.or(parameters.text("fallback_application_name"));
        config.application_name(name.unwrap_or("pocketflow"));
        if let Some(password) = parameters.text("password") {
            config.password(password);
        }
        // PgBouncer refuses `options`, so there are none but the user's.
        if let Some(options) = parameters.text("options") {
            config.options(options);
        }
        let bindings = [
            ("disable", ChannelBinding::Disable),
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
        ];
        if let Some(binding) = parameters.choice("channel_binding", &bindings)? {
            config.channel_binding(binding);
        }
        // A store writes, so no standby would do, nor a primary that only reads.
        let targets = [("any", false), ("read-write", true), ("primary", true)];
        if parameters.choice("target_session_attrs", &targets)? == Some(true) {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        notice_dead_peers(&mut config, parameters)?;
        let password_file = parameters.text("passfile").map(PathBuf::from);
        Ok(Self {
            config,
            password_file: password_file.or_else(|| environment.password_file()),
        })
    }

    pub(super) fn user(&self) -> &str {
        self.config.get_user().unwrap_or_default()
    }

    pub(super) fn database(&self) -> &str {
        self.config.get_dbname().unwrap_or_default()
    }

    /// Also says why the password file was ignored, if it was. The file is read each time, so that
    /// a password can change while the program runs.
    pub(super) fn config_for(&self, host: &Host) -> (Config, Option<String>) {
        let mut config = self.config.clone();
        config.host(&host.name).port(host.port);
        if let (None, Some(file)) = (config.get_password(), &self.password_file) {
            match passfile::look_up(file, host, self.database(), self.user()) {
                Ok(Some(password)) => _ = config.password(password),
                Ok(None) => {}
                Err(warning) => return (config, Some(warning)),
            }
        }
        (config, None)
    }
}

/// By default a silent peer is noticed in about 20 s, rather than in the system's hours.
/// A zero asks for the system's value.
fn notice_dead_peers(config: &mut Config, parameters: &Parameters) -> Result<(), String> {
    config.keepalives(parameters.number("keepalives", 1)? != 0);
    if let seconds @ 1.. = parameters.number("keepalives_idle", 10)? {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let seconds @ 1.. = parameters.number("keepalives_interval", 3)? {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let count @ 1.. = parameters.number("keepalives_count", 3)? {
        config.keepalives_retries(count);
    }
    if let milliseconds @ 1.. = parameters.number("tcp_user_timeout", 20_000)? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(())
}
