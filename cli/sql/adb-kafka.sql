-- adb_kafka.load(): loads a topic, and keeps its offsets in a table in the same transaction. Rows and offsets
-- then commit or roll back together, under savepoints and exception handlers too.
--
-- Run this file once in each database. Running it again keeps the offsets.

do $$
begin
    if not exists (select from pg_catalog.pg_namespace where nspname = 'adb_kafka') then
        create schema adb_kafka;
        create table adb_kafka.offsets (
            name text,
            partition_id int,
            next_offset bigint not null,
            primary key (name, partition_id)
        ) distributed by (name);
    end if;
end
$$;

-- source: an external table ON ALL, whose command has -position.
-- target: a table with the source's columns, or with all but its first two, the partition and the offset.
-- name:   what the offsets are kept under; by default the source's name.
-- It returns how many rows it loaded.
create or replace function adb_kafka.load(source regclass, target regclass, name text default null)
returns bigint
language plpgsql
set client_min_messages = warning
as $$
declare
    stream text := name;
    source_columns text[];
    target_width int;
    offsets_bytes constant int := 800;
    partition_count int;
    part_width int;
    part_count int;
    starts text;
    loaded bigint;
begin
    if not exists (
        select from pg_catalog.pg_exttable
        where reloid = source and not writable and command is not null and execlocation[1] = 'ALL_SEGMENTS'
    ) then
        raise exception '% is not a readable external web table with EXECUTE ... ON ALL', source;
    end if;
    -- The schema of a temporary table has another name in every session.
    select coalesce(stream, case when c.relpersistence = 't' then 'pg_temp' else n.nspname end || '.' || c.relname)
    into stream
    from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace where c.oid = source;

    select array_agg(quote_ident(attname) order by attnum) into source_columns
    from pg_catalog.pg_attribute where attrelid = source and attnum > 0 and not attisdropped;
    select count(*) into target_width
    from pg_catalog.pg_attribute where attrelid = target and attnum > 0 and not attisdropped;
    if cardinality(source_columns) < 3 or cardinality(source_columns) - target_width not in (0, 2) then
        raise exception '% must have the columns of %, with or without the partition and the offset', target, source;
    end if;

    -- Two loads of one name take turns, and the second starts where the first ended.
    perform pg_advisory_xact_lock(hashtext('adb_kafka.load'), hashtext(stream));

    -- The consumer finds the offsets in a comment at the start of its query, and leaves its group alone.
    -- Segments get only 1,023 bytes of a query, so each query reads as many partitions as it can list.
    select offsets_bytes / coalesce(max(length(o.partition_id || ':' || o.next_offset || ',')), 1),
        coalesce(max(o.partition_id), 0) + 1
    into part_width, partition_count
    from adb_kafka.offsets o where o.name = stream;
    part_count := (partition_count + part_width - 1) / part_width;
    for part in 0 .. part_count - 1 loop
        select string_agg(o.partition_id || ':' || o.next_offset, ',') into starts
        from adb_kafka.offsets o where o.name = stream and o.partition_id / part_width = part;
        execute format('/* adb-kafka-offsets %s; %s %s %s */ ', starts, part, part_count, part_width) || format(
            case when part = 0 then 'create temporary table adb_kafka_rows as table %s distributed randomly'
            else 'insert into pg_temp.adb_kafka_rows table %s' end,
            source);
    end loop;
    execute format(
        'insert into %s select %s from pg_temp.adb_kafka_rows',
        target,
        array_to_string(source_columns[cardinality(source_columns) - target_width + 1 : cardinality(source_columns)], ', '));
    get diagnostics loaded = row_count;

    if loaded > 0 then
        execute format(
            'delete from adb_kafka.offsets where name = $1 and partition_id in (select %s::int from pg_temp.adb_kafka_rows)',
            source_columns[1]) using stream;
        execute format(
            'insert into adb_kafka.offsets select $1, %1$s::int, max(%2$s::bigint) + 1 from pg_temp.adb_kafka_rows group by 2',
            source_columns[1], source_columns[2]) using stream;
    end if;
    drop table pg_temp.adb_kafka_rows;
    return loaded;
end
$$;
