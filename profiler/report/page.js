/*
 * Draws report.html from the profile embedded in it. Names come from users, so they reach the page only as text,
 * never as markup. This file is pasted into a script element, so it must hold no HTML tag or HTML comment.
 */
"use strict";

const TOP_RANKS = 5;
const TOP_CALLS = 20;
const MAX_UNPOOLED = 64; // With more ranks than this, neighbours share a row of the maps...
const POOLED_ROWS = 32; // ...and there are at most this many rows.

const byId = id => document.getElementById(id);
const profile = JSON.parse(byId("profile").textContent);

/* Numbers and words */

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const max = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);
const distinct = (items, value) => [...new Set(items.map(value))].filter(Boolean);
const integer = new Intl.NumberFormat("en-US").format;
const plural = (count, noun) => `${integer(count)} ${noun}${count === 1 ? "" : "s"}`;
const rounded = value => value >= 100 ? Math.round(value) : Number(value.toPrecision(3));

function groupBy(items, keyOf) {
    const groups = new Map();
    for (const item of items) {
        const key = keyOf(item);
        if (!groups.has(key))
            groups.set(key, []);
        groups.get(key).push(item);
    }
    return [...groups.values()];
}

function scaled(value, base, units) {
    let unit = 0;
    for (; rounded(value) >= base && unit < units.length - 1; unit++)
        value /= base;
    return `${integer(rounded(value))} ${units[unit]}`;
}

const seconds = value => value > 0 ? scaled(value * 1e9, 1000, ["ns", "\u00b5s", "ms", "s"]) : "0 s";
const bytes = value => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const rate = value => value > 0 ? scaled(value, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]) : "\u2013";
const percent = share => share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;

/* Elements */

function add(parent, tag, text = "", className = "") {
    const child = parent.appendChild(document.createElement(tag));
    child.textContent = text;
    if (className)
        child.className = className;
    return child;
}

/* A cell that may be cut short, and so has its whole text as a title. */
function addName(row, name, detail = "", title = "") {
    const cell = add(row, "td");
    add(cell, "div", name);
    add(cell, "div", detail, "muted");
    cell.title = [name, detail, title].filter(Boolean).join("\n");
}

/* shares maps each part's class to its fraction of the cell's width. */
function addBar(row, shares) {
    const bar = add(add(row, "td"), "div", "", "bar");
    for (const [className, share] of Object.entries(shares))
        add(bar, "i", "", className).style.width = `${100 * share}%`;
}

function showTooltip(event, text) {
    const tooltip = byId("tooltip");
    tooltip.textContent = text;
    tooltip.hidden = false;
    const right = document.documentElement.clientWidth - tooltip.offsetWidth - 4;
    const above = event.clientY - tooltip.offsetHeight - 10;
    tooltip.style.left = `${Math.min(event.clientX + 10, right)}px`;
    tooltip.style.top = `${above >= 0 ? above : event.clientY + 20}px`;
}

/* The summary */

function showSummary() {
    const hosts = distinct(profile.ranks, rank => rank.host);
    const where = hosts.length === 1 ? hosts[0] : plural(hosts.length, "host");
    document.title = `gpurun profile: ${profile.command}`;
    byId("command").textContent = profile.command;
    byId("facts").textContent = [
        plural(profile.ranks.length, "rank") + (hosts.length ? ` on ${where}` : ""),
        `ran for ${seconds(profile.duration_s)}`,
        `started ${profile.started.replace("T", " ").replace("Z", " UTC")}`,
    ].join(" \u00b7 ");
    byId("verdict").textContent = profile.verdict;
    profile.remedies.forEach(remedy => add(byId("remedies"), "li", remedy));
    profile.notes.forEach(note => add(byId("note-list"), "li", note));
    byId("notes").hidden = !profile.notes.length;
}

/* The ranks that caused most waiting, worst first. Up to three are marked, if they stand out from the rest. */
function findLateRanks() {
    const total = sum(profile.ranks, rank => rank.caused_wait_s);
    const worst = profile.ranks.filter(rank => rank.caused_wait_s > 0)
        .sort((a, b) => b.caused_wait_s - a.caused_wait_s).slice(0, TOP_RANKS);
    const threshold = Math.max(1.5 * total / profile.ranks.length, max(worst, rank => rank.caused_wait_s) / 4);
    return worst.map((rank, place) => (
        { ...rank, share: rank.caused_wait_s / total, marked: place < 3 && rank.caused_wait_s >= threshold }));
}

function showLateRanks(lateRanks) {
    for (const rank of lateRanks) {
        const row = add(byId("late-ranks"), "tr", "", rank.marked ? "marked" : "");
        add(row, "td", `Rank ${rank.rank}`);
        addName(row, rank.host, "",
                `Process ${rank.pid} made ${plural(rank.calls, "call")} and itself waited ${seconds(rank.waited_s)}.`);
        addBar(row, { wait: rank.share });
        add(row, "td", seconds(rank.caused_wait_s), "number");
        add(row, "td", percent(rank.share), "number");
    }
    if (!lateRanks.length)
        add(byId("late"), "p", "No waiting: no rank held up another.", "muted");
}

/*
 * The maps. Both have a row for each late rank, so a rank that holds up the others is a stripe at the same height
 * in both. A cell that several ranks share keeps their largest value, since a sum or a mean would bury one late rank
 * in its neighbours' noise.
 */

function makeRankAxis() {
    const hosts = new Map(profile.ranks.map(rank => [rank.rank, rank.host]));
    const named = new Set(hosts.keys());
    profile.ranks.forEach(rank => rank.waited_for.forEach(cause => named.add(cause.rank)));
    const ranks = [...named].sort((a, b) => a - b);
    const pool = ranks.length <= MAX_UNPOOLED ? 1 : Math.ceil(ranks.length / POOLED_ROWS);
    const slots = new Map(ranks.map((rank, index) => [rank, Math.floor(index / pool)]));
    const groups = groupBy(ranks, rank => slots.get(rank));
    const stride = Math.ceil(groups.length / 8);
    const middle = slot => (slot + 0.5) / groups.length;
    return {
        pool,
        size: groups.length,
        slotOf: rank => slots.get(rank),
        tickOf: rank => ({ at: middle(slots.get(rank)), text: rank }),
        ticks: groups.map((group, slot) => ({ at: middle(slot), text: group[0] })).filter((_, i) => i % stride === 0),
        name: rank => `rank ${rank}` + (hosts.get(rank) ? ` (${hosts.get(rank)})` : ""),
        range: slot => groups[slot].length > 1 ? `ranks ${groups[slot][0]}\u2013${groups[slot].at(-1)}`
                                               : `rank ${groups[slot][0]}`,
    };
}

function timeTicks(duration) {
    const power = 10 ** Math.floor(Math.log10(duration / 5));
    const step = power * [1, 2, 5, 10].find(factor => factor * power >= duration / 5);
    return Array.from({ length: Math.floor(duration / step) + 1 },
                      (_, i) => ({ at: i * step / duration, text: seconds(i * step) }));
}

function makeGrid(rows, columns) {
    const cells = new Array(rows * columns).fill(null);
    const at = (row, column) => cells[row * columns + column];
    const put = (row, column, value, late, waiter) => {
        if (value > (at(row, column)?.value ?? 0))
            cells[row * columns + column] = { row, column, value, late, waiter };
    };
    return { rows, columns, at, put, filled: () => cells.filter(Boolean) };
}

function waitsMap(axis) {
    const grid = makeGrid(axis.size, axis.size);
    for (const { rank, waited_for } of profile.ranks)
        for (const cause of waited_for)
            grid.put(axis.slotOf(cause.rank), axis.slotOf(rank), cause.wait_s, cause.rank, rank);
    return {
        grid,
        caption: axis.pool > 1 ? `Each cell shows the longest wait among up to ${axis.pool} \u00d7 ${axis.pool} ranks.`
                               : "A wait that passes through several ranks is charged to the first.",
        xTitle: "Waiting rank",
        xTicks: () => axis.ticks,
        describe: (row, column, cell) => cell
            ? `Waiting: ${axis.name(cell.waiter)}\nLate: ${axis.name(cell.late)}\n${seconds(cell.value)}` +
              (axis.pool > 1 ? `, the longest wait of ${axis.range(column)} for ${axis.range(row)}` : "")
            : `No waiting recorded by ${axis.range(column)} for ${axis.range(row)}`,
    };
}

function latenessMap(axis) {
    const step = profile.lateness_step_s;
    const grid = makeGrid(axis.size, max(profile.ranks, rank => rank.lateness_s.length));
    for (const { rank, lateness_s } of profile.ranks)
        lateness_s.forEach((value, column) => grid.put(axis.slotOf(rank), column, value, rank));
    return {
        grid,
        caption: `Waiting that a rank caused in each ${seconds(step)}` +
                 (axis.pool > 1 ? `, for the worst of up to ${axis.pool} ranks.` : "."),
        xTitle: "Time since the start",
        xTicks: () => step > 0 ? timeTicks(grid.columns * step) : [],
        describe: (row, column, cell) => `From ${seconds(column * step)} to ${seconds((column + 1) * step)},\n` + (cell
            ? `${axis.name(cell.late)} caused ${seconds(cell.value)} of waiting` +
              (axis.pool > 1 ? `, the most of ${axis.range(row)}` : "")
            : `${axis.range(row)} caused no waiting`),
    };
}

/* One pixel for each cell. The style sheet stretches them, so a change of size needs no new drawing. */
function paint(canvas, grid, peak) {
    canvas.width = grid.columns;
    canvas.height = grid.rows;
    const context = canvas.getContext("2d");
    context.fillStyle = getComputedStyle(canvas).getPropertyValue("--wait");
    for (const cell of grid.filled()) {
        context.globalAlpha = cell.value / peak;
        context.fillRect(cell.column, cell.row, 1, 1);
    }
}

/* Earlier ticks win: a label that would overlap one is left out, though a marked rank keeps its arrow. */
function addTicks(parent, ticks) {
    const labelled = [];
    for (const tick of ticks) {
        const fits = labelled.every(at => Math.abs(at - tick.at) > 0.05);
        add(parent, "span", fits ? tick.text : "", tick.className).style.setProperty("--at", `${100 * tick.at}%`);
        if (fits)
            labelled.push(tick.at);
    }
}

function describeOnHover(canvas, { grid, describe }) {
    const slot = (offset, length, count) => Math.max(0, Math.min(count - 1, Math.floor(offset / length * count)));
    canvas.onpointermove = canvas.onpointerdown = event => {
        const row = slot(event.offsetY, canvas.clientHeight, grid.rows);
        const column = slot(event.offsetX, canvas.clientWidth, grid.columns);
        showTooltip(event, describe(row, column, grid.at(row, column)));
    };
    canvas.onpointerleave = () => { byId("tooltip").hidden = true; };
}

function showMap(section, map, yTicks) {
    const peak = max(map.grid.filled(), cell => cell.value);
    if (!peak) {
        add(section, "p", "No waiting to show.", "muted");
        return;
    }
    section.append(byId("chart").content.cloneNode(true));
    const part = selector => section.querySelector(selector);
    part(".caption").textContent = map.caption;
    part(".x-title").textContent = map.xTitle;
    part(".peak").textContent = seconds(peak);
    addTicks(part(".x-axis"), map.xTicks());
    addTicks(part(".y-axis"), yTicks);
    for (const lines of ["rows", "columns"].filter(lines => map.grid[lines] <= POOLED_ROWS))
        part(".plot").style.setProperty(`--${lines}`, map.grid[lines]);

    const canvas = part("canvas");
    canvas.setAttribute("aria-label", `${part("h2").textContent}. ${map.caption}`);
    paint(canvas, map.grid, peak);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => paint(canvas, map.grid, peak));
    describeOnHover(canvas, map);
}

function showMaps(lateRanks) {
    const axis = makeRankAxis();
    const marks = lateRanks.filter(rank => rank.marked).map(({ rank }) => axis.tickOf(rank));
    const yTicks = [...marks.map(tick => ({ ...tick, className: "marked" })), ...axis.ticks];
    showMap(byId("waits"), waitsMap(axis), yTicks);
    showMap(byId("lateness"), latenessMap(axis), yTicks);
}

/* The table of calls */

const COLUMNS = [
    { title: "Communicator", key: "communicator" },
    { title: "Collective", key: "collective" },
    { title: "Call site", key: "site" },
    { title: "Count", key: "count", className: "number" },
    { title: "Bytes", key: "bytes", className: "number" },
    { title: "Waiting", key: "wait", className: "number" },
    { title: "Transfer", key: "transfer", className: "number" },
    { title: "Total time", key: "time", className: "time" },
    { title: "Bandwidth", key: "bandwidth", className: "number" },
];
const view = { key: "time", descending: true, all: false };
const compareNames = new Intl.Collator("en", { numeric: true }).compare;

function describeMembers(call) {
    const number = call.communicator_number > 1 ? `#${call.communicator_number}, ` : "";
    return `${number}${/^\d+$/.test(call.members) ? "rank" : "ranks"} ${call.members}`;
}

/* One row for these calls. Entries with the same members were made by the same ranks, so their counts add up. */
function makeRow(calls) {
    const { communicator, collective, site } = calls[0];
    const communicators = distinct(calls, describeMembers);
    const byMembers = groupBy(calls, call => call.members);
    const wait = sum(calls, call => call.wait_s);
    const transfer = sum(calls, call => call.transfer_s);
    const memories = distinct(calls, call => call.device ? "device" : "host").sort().join(" and ");
    return {
        communicator, collective, site, wait, transfer,
        members: communicators.length > 1 ? plural(communicators.length, "communicator") : communicators[0],
        route: [...distinct(calls, call => call.route), `${memories} memory`].join(", "),
        functions: distinct(calls, call => call.function).join(", "),
        files: distinct(calls, call => call.file).join("\n"),
        count: max(byMembers, same => sum(same, call => call.count)),
        bytes: max(byMembers, same => sum(same, call => call.bytes)),
        time: wait + transfer,
        bandwidth: transfer > 0 && !calls[0].nonblocking ? sum(calls, call => call.total_bytes) / transfer : 0,
    };
}

function compareRows(a, b) {
    const [x, y] = view.descending ? [b[view.key], a[view.key]] : [a[view.key], b[view.key]];
    return (typeof x === "string" ? compareNames(x, y) : x - y) || b.time - a.time;
}

function addCall(call, longest) {
    const row = add(byId("call-rows"), "tr");
    addName(row, call.communicator, call.members);
    addName(row, call.collective, call.route);
    addName(row, call.site || "\u2013", call.functions, call.files);
    for (const text of [integer(call.count), bytes(call.bytes), seconds(call.wait), seconds(call.transfer)])
        add(row, "td", text, "number");
    addBar(row, { wait: call.wait / longest, transfer: call.transfer / longest });
    row.lastChild.title = seconds(call.time);
    add(row, "td", rate(call.bandwidth), "number");
}

function addColumn({ title, key, className }, redraw) {
    const heading = add(byId("call-columns"), "th", "", className);
    add(heading, "button", title).onclick = () => {
        view.descending = view.key === key ? !view.descending : Boolean(className);
        view.key = key;
        redraw();
    };
}

function drawCalls(rows) {
    const longest = max(rows, row => row.time) || 1;
    byId("call-rows").replaceChildren();
    rows.sort(compareRows).slice(0, view.all ? rows.length : TOP_CALLS).forEach(row => addCall(row, longest));
    const sorted = byId("call-columns").children[COLUMNS.findIndex(column => column.key === view.key)];
    byId("call-columns").querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    sorted.setAttribute("aria-sort", view.descending ? "descending" : "ascending");
    byId("more").hidden = rows.length <= TOP_CALLS;
    byId("more").textContent = view.all ? `Show the first ${TOP_CALLS}` : `Show all ${integer(rows.length)}`;
}

function showCalls() {
    if (!profile.calls.length) {
        byId("calls").replaceChildren(byId("calls").querySelector("h2"));
        add(byId("calls"), "p", "No calls were recorded.", "muted");
        return;
    }
    const merged = groupBy(profile.calls, call => JSON.stringify([call.communicator, call.collective, call.site]));
    const redraw = () => drawCalls((byId("apart").checked ? profile.calls.map(call => [call]) : merged).map(makeRow));
    COLUMNS.forEach(column => addColumn(column, redraw));
    byId("apart-label").hidden = merged.length === profile.calls.length;
    byId("apart").onchange = redraw;
    byId("more").onclick = () => {
        view.all = !view.all;
        redraw();
    };
    redraw();
}

function showReport() {
    const lateRanks = findLateRanks();
    showSummary();
    showLateRanks(lateRanks);
    showMaps(lateRanks);
    showCalls();
}

showReport();
