import assert from "node:assert";
import Redis from "ioredis";
import { RateLimiterRedis } from "rate-limiter-flexible";

const storeClient = new Redis(process.env.REDIS_URL);
const limiter = new RateLimiterRedis({ storeClient, points: 5, duration: 600 });
const outcomes = await Promise.allSettled(Array.from({ length: 8 }, () => limiter.consume("ada")));
assert.deepEqual(outcomes.map((o) => o.value?.remainingPoints ?? -o.reason.consumedPoints), [4, 3, 2, 1, 0, -6, -7, -8]);
assert.ok(outcomes[7].reason.msBeforeNext > 0);
storeClient.disconnect();
console.log("done");
