//! The route for the spending report.

use std::future::ready;

use actix_web::body::BodyStream;
use actix_web::http::Method;
use actix_web::web::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::accounts::Role::Owner;
use crate::service::spend::report::{self, Entry, Group, GroupBy, Groups, SplitBy, csv};
use crate::service::spend::service::expiry;
use crate::service::spend::store::entries::{self, Range};
use crate::service::{Call, Code, Error, Reply, Result, Route};
use crate::value::{Day, EntryId, Name, choice, text};

/// How many entries one read takes. No transaction stays open between reads, so a long report
/// holds up neither writes nor the emptying of the write-ahead log.
const ENTRIES_PER_READ: usize = 500;

const CSV: &str = "text/csv; charset=utf-8";

choice! {
    ReportFormat {
        Json = "json",
        Csv = "csv",
    }
}

#[derive(Serialize, ToSchema)]
struct SpendingReport {
    from: Day,
    to: Day,
    data: Vec<Row>,
    has_more: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[schema(as = ReportRow)]
#[expect(clippy::large_enum_variant, reason = "a list has one kind, usually the larger")]
enum Row {
    Entry(Entry),
    Group(Group),
}

pub fn routes() -> [Route; 1] {
    [Route::new("GET /api/v1/reports/spending", &[Owner], spending)
        .named("report_spending", "Report spending")
        .explained(
            "Each change to spent money on these days, oldest first. Sums and CSV come whole, so \
             `limit` and `after` do not apply to them.",
        )
        .query::<Day>(
            "from",
            "The first day, in the organization's time zone. By default, the month's first.",
        )
        .query::<Day>("to", "The last day. Today, by default.")
        .query::<Name>("merchant", "Only this merchant's, whatever its case and spacing.")
        .query::<GroupBy>("group_by", "Gives sums in place of entries, one for each currency.")
        .query::<Name>("attribute", "With `group_by=attribute`: its name, such as `cost_center`.")
        .query::<SplitBy>("split_by", "With `group_by`, in JSON: gives each sum its `days` too.")
        .query::<ReportFormat>("format", "`json`, by default.")
        .limited()
        .query::<EntryId>("after", "The id of the last entry on the previous page.")
        .answers::<SpendingReport>(200)
        .answers_media("text/csv")
        .may_list_names("ignored_parameters")
        .refuses(&[Code::CapacityReached])]
}

async fn spending(call: &Call) -> Result<Reply> {
    let organization = &call.credential()?.organization;
    let to = call.query("to")?.unwrap_or(organization.time_zone.day_at(organization.clock.now()));
    let from = call.query("from")?.unwrap_or(to.first_of_month());
    if from > to {
        return Err(Error::invalid("from", format_args!("must not be after {to}")));
    }
    let group_by = call.query("group_by")?;
    let format = call.query("format")?.unwrap_or(ReportFormat::Json);
    let split_by = call.query("split_by")?;
    if split_by.is_some() && (group_by.is_none() || format == ReportFormat::Csv) {
        return Err(Error::invalid("split_by", "goes with group_by only, and not with CSV"));
    }
    let attribute: Option<Name> = call.query("attribute")?;
    if attribute.is_some() != (group_by == Some(GroupBy::Attribute)) {
        return Err(Error::invalid(
            "attribute",
            "is required with group_by=attribute, and only then",
        ));
    }
    record_expiries(call).await?;
    let range = call.read(|scope| Range::of_days(scope, from, to))?;

    let json = |data, has_more| Reply::json(&SpendingReport { from, to, data, has_more });
    let file = match (format, group_by) {
        (ReportFormat::Json, None) => {
            let page = page(call, range).await?;
            return json(page.entries.into_iter().map(Row::Entry).collect(), page.rest.is_some());
        }
        (ReportFormat::Json, Some(by)) => {
            let groups = sums(call, range, Groups::new(by, attribute, split_by)).await?;
            return json(groups.into_iter().map(Row::Group).collect(), false);
        }
        (ReportFormat::Csv, Some(by)) => {
            let rows = csv::rows(&sums(call, range, Groups::new(by, attribute, None)).await?)?;
            Reply::media(CSV, [csv::head::<Group>(), rows].concat())
        }
        (ReportFormat::Csv, None) if call.request.method() == Method::HEAD => Reply::media(CSV, ""),
        (ReportFormat::Csv, None) => {
            let rows = stretches(call, range)?.and_then(|entries| ready(csv::rows(&entries)));
            let chunks = stream::once(ready(Ok(csv::head::<Entry>()))).chain(rows);
            Reply::media(CSV, BodyStream::new(chunks.map_ok(Bytes::from)))
        }
    };
    Ok(file.with_header(
        "content-disposition",
        format!("attachment; filename=spending-{from}-{to}.csv"),
    ))
}

/// A charge on expiry counts from the moment of expiry, but has its entry only once a sweep has
/// come to it. A report does not wait for that.
async fn record_expiries(call: &Call) -> Result<()> {
    let organization = &call.credential()?.organization;
    let mut may_be_due = call.read(expiry::has_due_expiries)?;
    while may_be_due {
        may_be_due = organization.write(&call.context.db, expiry::expire_due).await?;
    }
    Ok(())
}

async fn page(call: &Call, mut range: Range) -> Result<report::Stretch> {
    let limit = call.limit()?;
    if let Some(after) = call.query("after")? {
        let at = call.read(|scope| entries::dated_at(scope, after))?;
        range.pass(at.ok_or_else(|| Error::invalid("after", "must be the id of an entry"))?, after);
    }
    loop {
        let merchant = merchant(call)?;
        let read =
            call.scan(move |scope| report::stretch(scope, range, merchant.as_deref(), limit));
        let stretch = read.await?;
        match stretch.rest.filter(|_| stretch.entries.is_empty()) {
            Some(rest) => range = rest,
            None => return Ok(stretch),
        }
    }
}

fn merchant(call: &Call) -> Result<Option<String>> {
    Ok(call.query::<Name>("merchant")?.map(|name| text::fold(&name)))
}

async fn sums(call: &Call, range: Range, mut groups: Groups) -> Result<Vec<Group>> {
    let add = |entries: Vec<Entry>| ready(entries.iter().try_for_each(|entry| groups.add(entry)));
    stretches(call, range)?.try_for_each(add).await?;
    Ok(groups.into_list())
}

/// All of a range, read as it is asked for. An error breaks the connection, so that half a file
/// is never taken for the whole.
fn stretches(call: &Call, range: Range) -> Result<impl Stream<Item = Result<Vec<Entry>>> + use<>> {
    let credential = call.credential()?.clone();
    let seat = call.context.reports.take(Some(credential.organization.id), 1)?;
    let reader = (call.context.clone(), credential, merchant(call)?, seat);
    Ok(stream::try_unfold((reader, Some(range)), async |(reader, rest)| {
        let Some(range) = rest else { return Ok(None) };
        let (context, credential, merchant, _seat) = &reader;
        if credential.has_ended() {
            return Err(Code::Unauthorized.into());
        }
        let merchant = merchant.clone();
        let read = context.scan(credential, move |scope| {
            report::stretch(scope, range, merchant.as_deref(), ENTRIES_PER_READ)
        });
        let stretch = read.await?;
        Ok(Some((stretch.entries, (reader, stretch.rest))))
    }))
}
