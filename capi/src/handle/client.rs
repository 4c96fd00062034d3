//! What a handle's clients have in common. Some are made late, and must catch up with the others.

use std::time::Instant;

use pollka::{Admin, Config, Consumer, Error, Event, Producer};

pub trait Client {
    /// Has it try to reach a broker until it has.
    fn connect(&mut self) {}
    fn close_idle(&mut self) -> (usize, Option<u64>) {
        (0, None)
    }
    fn add_brokers(&mut self, list: &str) -> Result<usize, Error>;
    fn give_token(&mut self, token: &Token) -> Result<(), Error>;
    fn replace_credentials(&mut self, config: &Config) -> Result<(), Error>;
    fn next_event(&mut self) -> Option<Event>;
}

macro_rules! clients {
    ($($client:ty { $($own:item)* })*) => {$(
        impl Client for $client {
            $($own)*

            fn add_brokers(&mut self, list: &str) -> Result<usize, Error> {
                <$client>::add_brokers(self, list)
            }

            fn give_token(&mut self, token: &Token) -> Result<(), Error> {
                let left = token.expires_at.saturating_duration_since(Instant::now());
                self.set_oauth_extensions(&token.extensions)?;
                self.set_oauth_token(&token.value, left.as_millis() as u64)
            }

            fn replace_credentials(&mut self, config: &Config) -> Result<(), Error> {
                <$client>::replace_credentials(self, config)
            }

            fn next_event(&mut self) -> Option<Event> {
                <$client>::next_event(self)
            }
        }
    )*};
}

clients! {
    Producer {
        fn connect(&mut self) { self.start_probe(u32::MAX) }
        fn close_idle(&mut self) -> (usize, Option<u64>) { self.close_idle_connections() }
    }
    Consumer {
        fn connect(&mut self) { self.start_probe(u32::MAX) }
        fn close_idle(&mut self) -> (usize, Option<u64>) { self.close_idle_connections() }
    }
    Admin {}
}

pub struct Token {
    pub value: String,
    pub extensions: String,
    pub expires_at: Instant,
}

/// How to reach the cluster.
pub struct Access {
    pub config: Config,
    /// Those that were added after the handle was made.
    pub brokers: Vec<String>,
    pub token: Option<Token>,
    /// When the application may next be asked for a token; `None` while it has been.
    pub ask_at: Option<Instant>,
}

impl Access {
    pub fn grant(&self, client: &mut dyn Client) -> Result<(), Error> {
        client.add_brokers(&self.brokers.join(","))?;
        self.token.iter().try_for_each(|token| client.give_token(token))
    }
}
