/** Bounds on what comes in from outside. docs/pool-spec.md lists them. */

export const KIB = 1024;
export const MIB = 1024 * KIB;

export const MAX_POOL_NODES = 10_000;

export const MAX_POOL_FILE_BYTES = 2 * MIB;
/** A spec travels in every run's input, and Temporal refuses a payload over 2 MiB. */
export const MAX_SPEC_BYTES = 128 * KIB;
export const MAX_NESTING = 32;
export const MAX_YAML_ALIASES = 100;
/** Keys, values and punctuation. Parsing costs by the token, and 2 MiB can hold two million. */
export const MAX_YAML_TOKENS = 300_000;
export const MAX_YAML_LINES = 200_000;
export const MAX_YAML_DOCUMENTS = 10_000;

export const MAX_FLEET_CLUSTERS = 1_000;
export const MAX_FLEET_SPEC_BYTES = 512 * KIB;

export const MAX_BATCHES = 100;
/** On the rollout, and on each batch. */
export const MAX_HOOKS = 32;
/** For windows, freezes, gates, checks, queries, selectors and dependencies. */
export const MAX_LIST_ITEMS = 64;
export const MAX_URL_LENGTH = 2048;
export const MAX_QUERY_LENGTH = 8192;
/** Three weeks. Node's timers overflow at 24.8 days. */
export const MAX_WAIT_SECONDS = 21 * 24 * 3600;
export const MAX_HOOK_TIMEOUT_SECONDS = 300;
/** A pre-reboot hook's pass is valid for a minute, which runs down while the slowest hook is still being called. */
export const MAX_PRE_REBOOT_TIMEOUT_SECONDS = 30;

/** The size of manifest that the OCI distribution spec expects a registry to accept. */
export const MAX_REGISTRY_REPLY_BYTES = 4 * MIB;
/** Room for one series for each node of the largest pool. */
export const MAX_PROMETHEUS_REPLY_BYTES = 8 * MIB;
export const REGISTRY_TIMEOUT_MS = 15_000;
export const PROMETHEUS_TIMEOUT_MS = 30_000;
export const MAX_REDIRECTS = 5;
