"""Read a project's files into one configuration."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from jinja2 import ChainableUndefined

from tablehealth.checks.fields import zone_named
from tablehealth.checks.scalars import native
from tablehealth.checks.suite import Suite, templates_for
from tablehealth.checks.templates import Templates
from tablehealth.config.alerting import read_alerting
from tablehealth.config.choices import Choices
from tablehealth.config.config import Config
from tablehealth.config.files import ProjectFiles
from tablehealth.config.no_dbt import NoDbt
from tablehealth.config.profiles import Profiles
from tablehealth.config.rehearsal import rehearse
from tablehealth.config.settings import DbtSettings, HistorySettings, Settings
from tablehealth.config.tables import TableReader, refuse_too_many_checks
from tablehealth.config.validation import rendered, validated
from tablehealth.config.yaml_file import Mapping, read_bytes, read_mapping
from tablehealth.dbt.layout import DBT_PROJECT, dbt_variable
from tablehealth.errors import ConfigError, Location, Problem, TablehealthError
from tablehealth.warehouse.target import Target

_LISTS = {"tables", "schedules"}


def load(files: ProjectFiles, choices: Choices, *, with_sql: bool = False) -> Config:
    loader = _Loader(files, choices)
    config = loader.load()
    if config:
        loader.problems.extend(rehearse(config.suite, with_sql=with_sql))
        loader.problems.extend(config.alerting.unready() if with_sql else ())
    if loader.problems or not config:
        raise ConfigError.of(loader.problems)
    return config


def reload(config: Config, **changes: Any) -> Config:
    return load(config.files, replace(config.choices, **changes))


class _Loader:
    """Goes on after a mistake wherever it can, so that one run shows them all."""

    def __init__(self, files: ProjectFiles, choices: Choices) -> None:
        self.problems: list[Problem] = []
        self._files, self._choices = files, choices
        self._environ = files.environment()
        self._layout = files.dbt_project()
        self._documents: list[Mapping] = []
        paths = files.settings_files()
        for path in paths:
            with self._noting():
                label = files.label(path)
                self._documents.append(
                    read_mapping(
                        files.overlay.get(path) or read_bytes(path, label), label, self.problems
                    )
                )
        refuse_too_many_checks(self._documents)
        self._unreadable = len(self._documents) < len(paths)
        own = self._holder("vars").get("vars")
        self._variables = {
            **(self._layout.variables if self._layout else {}),
            **(native(own) if isinstance(own, dict) else {}),
            **choices.variables,
        }

    def load(self) -> Config | None:
        profiles = target = None
        with self._noting():
            profiles = self._profiles()
            target = profiles.chosen_target(self._choices.target) if profiles else None
        templates = self._templates(target)

        def render(_: str, text: str) -> Any:
            return templates.evaluate(text)

        settings = self._settings(render)
        link, find_node = NoDbt(self._choices), None
        if self._layout:
            from tablehealth.config.dbt_link import DbtLink

            own = settings.dbt or DbtSettings.model_construct()
            link = DbtLink(self._layout, own, self._choices, self._environ)
            find_node = link.table_name
        if profiles and target:
            with self._noting():
                link.open(profiles, target, templates)
        macros = self._files.macros(self.problems)
        adapter = target.adapter if target else None
        reader = TableReader(render, adapter, macros, link.find_table, self.problems)
        link.add_tables(reader, self.problems)
        for document in self._documents:
            reader.read(document)
        link.add_tests(reader, self.problems)
        tables = reader.finish()
        with_secrets = Templates(self._environ, self._variables, lambda _: None)
        with_secrets.jinja.globals["target"] = templates.jinja.globals["target"]
        holder, name = self._holder("notifications"), target.name if target else None
        alerting = read_alerting(
            holder, render, with_secrets, name, self._files.directory, self.problems
        )
        if not (profiles and target):
            return None

        target.adapter.compute = settings.compute
        history = settings.history or HistorySettings.model_construct()
        if history.target:
            reader.other_targets[history.target] = self._holder("history").locate(
                "history", "target"
            )
        targets = {target.name: target}
        for name in reader.other_targets.keys() - {target.name}:
            with self._noting():
                targets[name] = profiles.target(name, reader.other_targets[name])
        keeper = targets.get(history.target or "", target)
        if history.database and not keeper.adapter.identifiers.crosses_databases:
            at = self._holder("history").locate("history", "database")
            cause = f"a {keeper.adapter.type} connection reaches only its own database"
            self.problems.append(Problem(cause, "Use `history.target`.", at))
        zone = zone_named(settings.timezone)
        return Config(
            name=settings.name or (self._layout and self._layout.text("name")) or profiles.name,
            files=self._files,
            choices=self._choices,
            profiles=profiles,
            settings=settings,
            suite=Suite(
                tables, target, targets, zone, self._environ, self._variables, macros, find_node
            ),
            workspace=link.workspace,
            dbt=link.project,
            alerting=alerting,
            notices=link.notices,
            declares_gates=reader.saw_gate,
        )

    def _settings(self, render: Callable[[str, str], Any]) -> Settings:
        given: dict[str, Any] = {}
        for document in self._documents:
            document = rendered(
                document, render, self.problems, skip={*_LISTS, "vars", "notifications"}
            )
            if part := validated(Settings, document, self.problems):
                given |= {key: getattr(part, key) for key in part.model_fields_set}
            self._refuse_repeats(document)
        return Settings.model_construct(**given)

    def _profiles(self) -> Profiles | None:
        name = self._choices.profile or dbt_variable(self._environ, "PROFILE")
        at, holder = None, self._holder("profile")
        if not name and isinstance(holder.get("profile"), str):
            name, at = holder["profile"], holder.locate("profile")
        elif not name and self._unreadable:
            return None  # The file that couldn't be read may well name it.
        elif not name and self._layout:
            name, at = self._layout.text("profile"), Location(DBT_PROJECT)
        try:
            name = name and Templates(self._environ, self._variables).render(name)
        except TablehealthError as error:
            raise error.located(at) from None
        directory = self._choices.profiles_dir
        profiles = Profiles(self._files, directory, self._environ, self._variables, name, at)
        profiles.credentials = self._choices.credentials
        return profiles

    def _templates(self, target: Target | None) -> Templates:
        if target:
            return templates_for(target, self._environ, self._variables)
        templates = Templates(self._environ, self._variables)
        templates.jinja.globals["target"] = _AnyTarget()
        return templates

    def _holder(self, key: str) -> Mapping:
        """The file that sets a key."""
        return next((d for d in self._documents if key in d), Mapping(Location("tablehealth.yml")))

    def _refuse_repeats(self, document: Mapping) -> None:
        for key in (document.keys() & Settings.model_fields.keys()) - _LISTS:
            first = self._holder(key).locate(key)
            if first.file != document.at.file:
                cause = f"`{key}` is already set at {first}"
                self.problems.append(Problem(cause, "Keep one.", document.locate(key)))

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except TablehealthError as error:
            self.problems.extend(error.problems)


class _AnyTarget(ChainableUndefined):
    """Stands in for a target that couldn't be read, so that it causes no further errors."""

    def __str__(self) -> str:
        return "target"
