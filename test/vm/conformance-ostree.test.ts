import { guestConformance } from './support/conformance.js';

guestConformance('ostree');
