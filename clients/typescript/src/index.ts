export type { Actor, Authorization, Outcome, Ruling, Terms, Transaction } from "./authorization.js";
export { ApiError, type CallOptions, type ClientOptions, type WriteOptions } from "./client.js";
export { Delivr, DelivrError, type Order, type Quote, type Shipment } from "./delivr.js";
export type {
  Fault,
  JournalEntry,
  Organization,
  UpstreamSettings,
  Verdict,
} from "./organization.js";
export { Owner } from "./owner.js";
export { Quattrino, QuattrinoError } from "./quattrino.js";
export { type Sandbox, type Settings, startSandbox } from "./sandbox.js";
