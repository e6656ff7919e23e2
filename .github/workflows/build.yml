name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  BLENDER_LIBRARIES: >-
    libgl1 libice6 libsm6 libx11-6 libxext6 libxfixes3 libxi6 libxkbcommon0 libxrender1 libxt6 libxxf86vm1

jobs:
  checks:
    name: Tests, lint and types
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.13
            3.11
      - name: Install Blender's libraries, software Vulkan and the tools for Arm's kernels
        run: |
          sudo apt-get update
          xargs sudo apt-get install -y --no-install-recommends <<<"$BLENDER_LIBRARIES
            libvulkan1 mesa-vulkan-drivers gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
            libegl1 libgl1-mesa-dri xauth xvfb"
      - name: Install Blender itself, for the test in a window
        run: |
          curl --fail --location --retry 3 https://download.blender.org/release/Blender4.5/blender-4.5.0-linux-x64.tar.xz |
            tar --extract --xz --directory "$RUNNER_TEMP"
          echo "$RUNNER_TEMP/blender-4.5.0-linux-x64" >>"$GITHUB_PATH"
      - run: .ci/run

  zips:
    name: Wheels and zips
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Fetch MoltenVK, whose digest the build checks
        run: >-
          curl --fail --location --retry 3 --output wheels/MoltenVK-macos.tar
          https://github.com/KhronosGroup/MoltenVK/releases/download/v1.4.1/MoltenVK-macos.tar
      - run: ./run zip
      - name: Check what the wheels link to
        run: |
          .venv/bin/pip install lief==1.0.0
          ./run test tests/tools/test_wheels.py
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          compression-level: 0
          if-no-files-found: error

  try:
    name: The zip on ${{ matrix.platform }}
    needs: zips
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux_x64, runner: ubuntu-24.04 }
          - { platform: windows_x64, runner: windows-2022 }
          - { platform: macos_arm64, runner: macos-15 }
    env:
      PYTHONPATH: ${{ github.workspace }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          path: kinemime
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - uses: actions/setup-python@v5
        id: newest
        with:
          python-version: "3.13"
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          xargs sudo apt-get install -y --no-install-recommends <<<"$BLENDER_LIBRARIES libvulkan1 mesa-vulkan-drivers"
      - name: Install the zip's engine, and make three Blenders that have nothing else
        env:
          NEWEST: ${{ steps.newest.outputs.python-path }}
        run: |
          mv dist/*-${{ matrix.platform }}.zip kinemime.zip
          unzip -q kinemime.zip 'wheels/kinemime_native-*' -d kinemime
          unzip -qo kinemime.zip 'models/bundled/*.gguf' -d kinemime
          python -m pip install "bpy==4.5.*" pytest kinemime/wheels/*.whl
          python -m pip install --no-deps --requirement kinemime/wheels/requirements.txt
          for version in 4.2.0 4.3.0; do
            python -m venv "$version"
            python -m pip --python "$version" install "bpy==$version" numpy==1.24.3
          done
          "$NEWEST" -m venv newest
          python -m pip --python newest install "bpy==5.2.*"
      - if: runner.os == 'macOS'
        name: Check the signatures
        run: |
          unzip -qj kinemime/wheels/*.whl '*.dylib' -d signed
          codesign --verify --strict --verbose --architecture arm64 signed/libkinemime.dylib signed/libMoltenVK.dylib
      - name: Test the engine, and the zip in each Blender
        working-directory: kinemime
        env:
          KINEMIME_ZIP: ../kinemime.zip
          KINEMIME_BLENDERS: >-
            ${{ runner.os == 'Windows' && '../4.2.0/Scripts/python.exe;../4.3.0/Scripts/python.exe;../newest/Scripts/python.exe'
            || '../4.2.0/bin/python:../4.3.0/bin/python:../newest/bin/python' }}
        run: python -P -m pytest tests/engine/test_{backends,motion_references,text_references,gpu}.py tests/jobs/test_precision.py tests/tools/test_zip.py
