mod accounts; mod db; mod delivery; mod error; mod events; mod http; mod idempotency; mod metrics; mod value;
