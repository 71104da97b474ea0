import assert from "node:assert";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";

const { hostname: host, port } = new URL(process.env.REDIS_URL);
const options = { connection: { host, port: Number(port) } };
const queue = new Queue("rides", options), events = new QueueEvents("rides", options), flows = new FlowProducer(options);
await events.waitUntilReady();
const jobs = [
  await queue.add("plain", { n: 1 }),
  await queue.add("delayed", { n: 2 }, { delay: 20 }),
  await queue.add("urgent", { n: 3 }, { priority: 1 }),
  await queue.add("flaky", { n: 4 }, { attempts: 2, backoff: 10 }),
  (await flows.add({ name: "parent", queueName: "rides", data: { n: 5 },
    children: [{ name: "child", queueName: "rides", data: { n: 6 } }] })).job,
];
const results = Promise.all(jobs.map((job) => job.waitUntilFinished(events)));
const worker = new Worker("rides", async (job) => {
  if (job.name === "flaky" && job.attemptsMade === 0) throw new Error("the first attempt fails");
  await job.updateProgress(50);
  return Object.values(await job.getChildrenValues()).reduce((a, b) => a + b, job.data.n * 10);
}, options);
worker.on("error", (error) => { throw error; });
assert.deepEqual(await results, [10, 20, 30, 40, 110]);
assert.deepEqual(await queue.getJobCounts("completed", "failed", "active"), { completed: 6, failed: 0, active: 0 });
await worker.close();
await queue.upsertJobScheduler("hourly", { every: 3600000 });
assert.equal((await queue.getJobSchedulers())[0].key, "hourly");
await queue.obliterate();
assert.equal(await queue.getCompletedCount(), 0);
await Promise.all([queue, events, flows].map((part) => part.close()));
console.log("done");
